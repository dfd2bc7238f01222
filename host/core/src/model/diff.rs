//! What a write changes, with Secrets masked.

use super::names;
use super::object::Object;
use super::reason::printable;
use super::secrets::{Masks, Redactor};
use serde::Serialize;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// An object before and after a write, without Secret values and bookkeeping. Null stands for no object.
pub struct Diff {
    /// The object before the write.
    pub before: Value,
    /// The object after the write.
    pub after: Value,
}

/// One changed field.
#[derive(Debug, Serialize)]
pub struct Change<'a> {
    /// Where the field is, such as `spec.ports[0].name`.
    pub path: String,
    /// The old value, or null if the field is new.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub before: &'a Value,
    /// The new value, or null if the field is removed.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub after: &'a Value,
}

impl Diff {
    /// Makes a diff of two objects, and masks their Secret values.
    pub fn new(mut before: Value, mut after: Value, redactor: &Redactor) -> Self {
        let mut masks = Masks::default();
        for object in [&mut before, &mut after] {
            masks.apply(object);
            drop_bookkeeping(object);
        }
        mask_replaced(&mut before, &after, redactor);
        [&mut before, &mut after].into_iter().for_each(|object| redactor.scrub_object(object));
        Self { before, after }
    }

    /// Makes a diff of two live objects. It parses only the top-level fields whose text differs.
    pub fn between(before: &Object, after: &Object, redactor: &Redactor) -> Self {
        let [old, new] = [before, after].map(|object| BTreeMap::from_iter(object.fields()));
        // Masking goes by the kind.
        let is_needed = |key: &str| key == "kind" || old.get(key) != new.get(key);
        let [before, after] = [before, after].map(|object| {
            let needed = object.fields().filter(|(key, _)| is_needed(key));
            needed.map(|(key, text)| (key, serde_json::from_str::<Value>(text).unwrap_or_default())).collect()
        });
        Self::new(before, after, redactor)
    }

    /// Lists the fields that differ.
    pub fn changes(&self) -> Vec<Change<'_>> {
        let mut changes = Vec::new();
        collect(String::new(), &self.before, &self.after, &mut changes);
        changes
    }

    /// Prints the first few changes on one line, for the log.
    pub fn to_line(&self) -> String {
        const SHOWN: usize = 20;
        let changes = self.changes();
        let mut parts: Vec<String> = changes.iter().take(SHOWN).map(Change::to_string).collect();
        if changes.len() > SHOWN {
            parts.push(format!("and {} more", changes.len() - SHOWN));
        }
        parts.join("; ")
    }
}

/// Long values are cut short, except with `{:#}`.
impl std::fmt::Display for Change<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let longest = if f.alternate() { usize::MAX } else { 200 };
        let show = |value: &Value| printable(&serde_json::to_string(value).unwrap_or_default(), longest);
        let path = printable(&self.path, longest);
        match (self.before, self.after) {
            (Value::Null, after) => write!(f, "+{path}: {}", show(after)),
            (before, Value::Null) => write!(f, "-{path}: {}", show(before)),
            (before, after) => write!(f, "{path}: {} -> {}", show(before), show(after)),
        }
    }
}

/// Masks each text that a Secret's value replaces. It is likely to be that Secret's earlier value, which is no longer known.
fn mask_replaced(before: &mut Value, after: &Value, redactor: &Redactor) {
    match (before, after) {
        (Value::String(old), Value::String(new)) if old != new && redactor.scrub(new) != *new => {
            *old = "*** (replaced)".into();
        }
        (Value::Object(old), _) => old.iter_mut().for_each(|(key, old)| mask_replaced(old, &after[key], redactor)),
        (Value::Array(old), Value::Array(new)) => {
            old.iter_mut().zip(new).for_each(|(old, new)| mask_replaced(old, new, redactor));
        }
        _ => {}
    }
}

fn drop_bookkeeping(object: &mut Value) {
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    for key in ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"] {
        metadata.remove(key);
    }
    if let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_object_mut) {
        annotations.remove(names::APPLIED);
    }
}

fn collect<'a>(path: String, before: &'a Value, after: &'a Value, changes: &mut Vec<Change<'a>>) {
    match (before, after) {
        _ if before == after => {}
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                collect(format!("{path}[{index}]"), old, new, changes);
            }
        }
        _ if path.is_empty() || (before.is_object() && after.is_object()) => {
            let keys: BTreeSet<&String> =
                [before, after].into_iter().filter_map(Value::as_object).flat_map(|o| o.keys()).collect();
            for key in keys {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                collect(path, &before[key], &after[key], changes);
            }
        }
        _ => changes.push(Change { path, before, after }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_changed_secret_shows_which_key_changed_and_no_value() {
        let secret = |b: &str| json!({"kind": "Secret", "data": {"a": "eA==", "b": b}});
        let diff = Diff::new(secret("eQ=="), secret("eg=="), &Redactor::default());
        assert_eq!(diff.to_line(), r#"data.b: "*** (2)" -> "*** (3)""#);
    }

    #[test]
    fn the_value_that_a_rotated_secret_replaces_is_masked_too() {
        let redactor = Redactor::default();
        redactor.learn(r#"{"kind": "Secret", "metadata": {}, "stringData": {"password": "second-one"}}"#);
        let copy = |password: &str, mode: &str| json!({"kind": "ConfigMap", "data": {"mode": mode, "p": password}});
        let line = Diff::new(copy("first-one", "a"), copy("second-one", "b"), &redactor).to_line();
        assert_eq!(line, r#"data.mode: "a" -> "b"; data.p: "*** (replaced)" -> "***""#);
    }

    #[test]
    fn two_versions_differ_as_their_whole_trees_do() {
        let secret = |version: &str, data: Value| {
            let metadata = json!({"name": "s", "resourceVersion": version});
            Object::from_value(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}))
        };
        let (before, after) = (secret("1", json!({"a": "eA=="})).unwrap(), secret("2", json!({"b": "eQ=="})).unwrap());
        let line = Diff::between(&before, &after, &Redactor::default()).to_line();
        assert_eq!(line, r#"-data.a: "*** (1)"; +data.b: "*** (2)""#);
        assert_eq!(line, Diff::new(before.value(), after.value(), &Redactor::default()).to_line());
    }

    #[test]
    fn added_changed_and_removed_fields_are_named_by_path() {
        let before = json!({"spec": {"old": 1, "ports": [{"port": 80}]}});
        let after = json!({"spec": {"new": 2, "ports": [{"port": 81}]}});
        let line = Diff::new(before, after, &Redactor::default()).to_line();
        assert_eq!(line, "+spec.new: 2; -spec.old: 1; spec.ports[0].port: 80 -> 81");
    }
}
