//! Keeps the values of Secrets out of everything that people read.

use super::{names, secret_hash};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::Value;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::{Bound, Range};

const MASK: &str = "***";
/// The length of the shortest value that is masked. A shorter value is likelier to be a word of the message than a
/// leak.
const SHORTEST: usize = 6;
/// The length of the pieces in which a longer value is remembered. It bounds what one comparison costs.
const PIECE: usize = 512;
/// Keys, and last words of keys, under which a Secret says where and who, and not how to get in.
const NAMING_KEYS: [&str; 16] = [
    "bucket",
    "cluster",
    "database",
    "db",
    "dbname",
    "domain",
    "host",
    "hostname",
    "name",
    "namespace",
    "port",
    "provider",
    "region",
    "type",
    "user",
    "username",
];

/// The fields of metadata, apart from labels and annotations.
const METADATA: [&str; 13] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// The Secret values that one reconcile has met, for scrubbing text that a plugin or the API server wrote.
#[derive(Default)]
pub struct Redactor {
    values: Mutex<BTreeSet<Box<[u8]>>>,
    /// The values that only name something.
    names: Mutex<BTreeSet<String>>,
    /// Hashes of the objects that it has gone through. Most come several times in each round.
    learnt: Mutex<HashSet<u64>>,
}

impl Redactor {
    /// Remembers the values of every Secret in an object, such as a Secret itself or a Bundle with one inside.
    pub fn learn(&self, json: &str) {
        if !may_have_secrets(json) || !self.learnt.lock().insert(secret_hash(json)) {
            return;
        }
        let mut object = serde_json::from_str(json).unwrap_or_default();
        let mut values = self.values.lock();
        for_each_secret_value(&mut object, &mut |key, value| {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            let decoded = BASE64_STANDARD.decode(&text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            if NAMING_KEYS
                .iter()
                .any(|it| key.rsplit(['-', '_', '.']).next().is_some_and(|last| it.eq_ignore_ascii_case(last)))
            {
                self.names.lock().extend(decoded.iter().chain([&text]).map(|name| name.trim().to_owned()));
            }
            let mut spellings = quoted(decoded.as_deref().unwrap_or(&text));
            spellings.extend([BASE64_STANDARD.encode(&text), text].into_iter().chain(decoded));
            for text in spellings.iter().map(|text| text.trim()).filter(|text| text.len() >= SHORTEST) {
                // The last piece overlaps the one before, so that it is not too short to mean anything.
                let last = &text.as_bytes()[text.len().saturating_sub(PIECE)..];
                values.extend(text.as_bytes().chunks_exact(PIECE).chain([last]).map(Box::from));
            }
        });
    }

    /// Whether data would give a credential away. What `public` has already is no secret, and nor is a mere name.
    pub fn leaks(&self, text: &str, public: impl Fn(&str) -> bool) -> bool {
        self.places(text).into_iter().map(|place| &text[place]).any(|it| !self.names.lock().contains(it) && !public(it))
    }

    /// Returns a text with every known Secret value masked.
    pub fn scrub(&self, text: &str) -> String {
        let (mut scrubbed, mut copied) = (String::new(), 0);
        for place in self.places(text) {
            scrubbed.extend([&text[copied..place.start], MASK]);
            copied = place.end;
        }
        scrubbed + &text[copied..]
    }

    /// Finds the Secret values in a text, in order. Places that touch are one.
    fn places(&self, text: &str) -> Vec<Range<usize>> {
        let (values, mut places) = (self.values.lock(), Vec::<Range<usize>>::new());
        for start in (0..text.len()).take_while(|_| !values.is_empty()) {
            let Some(length) = longest_prefix(&values, &text.as_bytes()[start..]) else { continue };
            let place = text.floor_char_boundary(start)..text.ceil_char_boundary(start + length);
            match places.last_mut() {
                Some(last) if last.end >= place.start => last.end = place.end.max(last.end),
                _ => places.push(place),
            }
        }
        places
    }

    /// Masks the known Secret values in an object. Names and labels are public, even where a Secret has the same text.
    pub fn scrub_object(&self, object: &mut Value) {
        for (key, field) in object.as_object_mut().into_iter().flatten() {
            match &**key {
                "apiVersion" | "kind" => {}
                "metadata" => field.get_mut("annotations").into_iter().for_each(|field| self.scrub_value(field)),
                _ => self.scrub_value(field),
            }
        }
    }

    /// Masks the known Secret values in every string of a tree.
    pub fn scrub_value(&self, value: &mut Value) {
        match value {
            _ if self.values.lock().is_empty() => {}
            Value::String(text) => *text = self.scrub(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub_value(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.scrub_value(field)),
            _ => {}
        }
    }
}

/// Whether an object's text may hold a Secret, found without parsing it.
pub fn may_have_secrets(json: &str) -> bool {
    json.contains(r#"ecret""#) || json.contains(r#""stringData""#) || json.contains("kind: Secret")
}

/// Lists how a message may spell a value: escaped as in Rust, Python, Go or JSON, and perhaps quoted once more.
fn quoted(value: &str) -> BTreeSet<String> {
    if !value.contains(|it: char| it.is_control() || "\"'\\<>&".contains(it)) {
        return BTreeSet::new();
    }
    let escape = |text: &str, quote: char| {
        String::from_iter(text.chars().map(|it| match it {
            _ if it == quote || "\\\n\r\t".contains(it) => it.escape_default().to_string(),
            _ if it.is_ascii_control() => format!("\\x{:02x}", it as u8),
            _ => it.into(),
        }))
    };
    let json = Value::from(value).to_string();
    let json = &json[1..json.len() - 1];
    let by_go = json.replace('<', r"\u003c").replace('>', r"\u003e").replace('&', r"\u0026");
    let once = [value.escape_debug().to_string(), escape(value, '\''), escape(value, '"'), json.into(), by_go];
    once.into_iter().flat_map(|text| [escape(&text, '"'), text]).collect()
}

/// The length of the longest value that a text starts with. It is the nearest in order, or else a prefix of both.
fn longest_prefix(values: &BTreeSet<Box<[u8]>>, mut text: &[u8]) -> Option<usize> {
    while text.len() >= SHORTEST {
        let nearest = values.range::<[u8], _>((Bound::Unbounded, Bound::Included(text))).next_back()?;
        if text.starts_with(nearest) {
            return Some(nearest.len());
        }
        text = &text[..nearest.iter().zip(text).take_while(|(a, b)| a == b).count()];
    }
    None
}

/// Replaces Secret values with numbered masks. Equal values get equal masks, so a change still shows.
#[derive(Default)]
pub struct Masks(HashMap<String, usize>);

impl Masks {
    /// Masks the values of every Secret in an object.
    pub fn apply(&mut self, object: &mut Value) {
        self.apply_as(object, |number| format!("{MASK} ({number})"));
    }

    /// Masks them with the text that `mask` makes of each number.
    pub fn apply_as(&mut self, object: &mut Value, mask: impl Fn(usize) -> String) {
        drop_copies(object);
        for_each_secret_value(object, &mut |_, value| {
            let next = self.0.len() + 1;
            *value = mask(*self.0.entry(value.to_string()).or_insert(next)).into();
        });
    }
}

/// Removes the annotations that could give values away: kubectl's copy of the whole object, and a hash of the data,
/// which would let guesses be tested.
fn drop_copies(object: &mut Value) {
    if let Some(annotations) = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
        annotations.remove(names::LAST_APPLIED);
        annotations.remove(names::DATA_HASH);
    }
}

/// Whether a manifest is a Secret. The kind may be in lower case, as a misspelt one's values are no less secret.
pub fn is_secret(manifest: &Value) -> bool {
    matches!(manifest["kind"].as_str(), Some("Secret" | "secret"))
}

/// Visits each value of each Secret in a tree, with its key. A slip in indentation can put those anywhere.
fn for_each_secret_value(value: &mut Value, visit: &mut impl FnMut(&str, &mut Value)) {
    // A reference to a Secret has a kind too, and its other fields are names.
    let (is_secret, is_object) = (is_secret(value), value.get("metadata").is_some());
    if is_secret {
        drop_copies(value);
    }
    match value {
        Value::String(text) if is_secret_as_text(text) => visit("", value),
        Value::Array(items) => items.iter_mut().for_each(|item| for_each_secret_value(item, visit)),
        Value::Object(fields) => {
            for (name, field) in fields {
                match &**name {
                    "apiVersion" | "kind" | "type" | "immutable" if !field.is_object() => {}
                    "metadata" if is_secret => visit_misplaced(field, visit),
                    // Any other field may be `data` or `stringData`, misspelt.
                    _ if is_secret && (is_object || name == "data") => visit_data(field, visit),
                    "stringData" if !is_schema(field) => visit_data(field, visit),
                    _ => for_each_secret_value(field, visit),
                }
            }
        }
        _ => {}
    }
}

fn visit_data(data: &mut Value, visit: &mut impl FnMut(&str, &mut Value)) {
    match data {
        Value::Null => {}
        Value::Object(data) => data.iter_mut().for_each(|(key, value)| visit(key, value)),
        misshapen => visit("", misshapen),
    }
}

/// Visits what does not belong in a Secret's metadata.
fn visit_misplaced(metadata: &mut Value, visit: &mut impl FnMut(&str, &mut Value)) {
    for (name, field) in metadata.as_object_mut().into_iter().flatten() {
        if name == "labels" || name == "annotations" {
            let Some(map) = field.as_object_mut() else { continue };
            // The keys of an empty `data` may be beside it.
            let is_mixed_up = ["data", "stringData"].iter().any(|key| map.get(*key).is_some_and(Value::is_null));
            map.values_mut().filter(|it| is_mixed_up || it.is_object()).for_each(|it| visit_data(it, visit));
        } else if !METADATA.contains(&&**name) {
            visit_data(field, visit);
        }
    }
}

/// Whether a string holds a whole Secret, as a block of text does that has swallowed the next manifest.
fn is_secret_as_text(text: &str) -> bool {
    let has_line = |start: &str| text.lines().any(|line| line.trim_start_matches([' ', '-']).starts_with(start));
    text.contains("kind: Secret\n") && (has_line("data:") || has_line("stringData:"))
}

/// Whether a value describes a field in a CRD's schema.
fn is_schema(value: &Value) -> bool {
    value["type"] == "object"
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_value_is_scrubbed_in_either_encoding_wherever_its_secret_was() {
        let redactor = Redactor::default();
        redactor.learn(&json!({"resources": [{"kind": "Secret", "stringData": {"a": "hunter22"}}]}).to_string());
        redactor.learn(&json!({"kind": "Secret", "data": {"b": "c3dvcmRmaXNoCg=="}}).to_string());
        assert_eq!(redactor.scrub("hunter22 aHVudGVyMjI= swordfish c3dvcmRmaXNoCg== fine"), "*** *** *** *** fine");
    }

    #[test]
    fn data_is_masked_wherever_it_is_indented() {
        let data = json!({"password": "otter"});
        for mut object in [
            json!({"kind": "Secret", "metadata": {"name": "db", "stringData": data}}),
            json!({"kind": "Secret", "metadata": {"name": "db", "data": null, "password": "otter"}}),
            json!({"kind": "Secret", "metadata": {"name": "db", "labels": {"data": data}}}),
            json!({"kind": "Secret", "metadata": {"name": "db", "annotations": {"data": null, "password": "otter"}}}),
            json!({"kind": "Secret", "metadata": null, "name": null, "password": "otter", "type": "db"}),
            json!({"kind": "Bundle", "metadata": {"name": "db"}, "spec": {"stringData": data}}),
            json!({"kind": "ConfigMap", "data": {"db": "text\n---\nkind: Secret\nstringData:\n  password: otter\n"}}),
        ] {
            Masks::default().apply(&mut object);
            assert!(!object.to_string().contains("otter") && object.to_string().contains("db"), "{object}");
        }
    }

    #[test]
    fn a_value_is_scrubbed_however_a_message_escapes_it() {
        let redactor = Redactor::default();
        redactor.learn(&json!({"kind": "Secret", "stringData": {"a": r#"it's "a<b"\c"#}}).to_string());
        let spellings = [
            r#"it's \"a<b\"\\c"#,
            r#"it\'s "a<b"\\c"#,
            r#"it\'s \"a<b\"\\c"#,
            r#"it's \"a\u003cb\"\\c"#,
            r#"it's \\\"a\\u003cb\\\"\\\\c"#,
        ];
        assert_eq!(spellings.map(|text| redactor.scrub(text)), ["***"; 5]);
    }

    #[test]
    fn values_that_overlap_share_a_prefix_or_are_long_leave_nothing_behind() {
        let long = String::from_iter((0..400).map(|number| format!("é{number}")));
        let redactor = Redactor::default();
        let data = json!({"a": "abcdef", "b": "abcdefgh", "c": "abcdefxx", "d": "ghijkl", "e": long});
        redactor.learn(&json!({"kind": "Secret", "stringData": data}).to_string());
        assert_eq!(redactor.scrub(&format!("abcdefy abcdefghijkl abcde <{long}>")), "***y *** abcde <***>");
    }
}
