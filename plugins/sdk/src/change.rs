//! A desired object beside the live one.

use crate::{Action, Decision, Json, Propagation, Reason, Result, Value};

/// A child as its parent wants it, beside the child as it is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change {
    /// What [`apply`](Self::apply) sends. A policy may edit it.
    pub desired: Value,
    /// None while the object does not exist.
    pub live: Option<Value>,
    reason: Option<Reason>,
}

impl Change {
    /// A change from `live` to `desired`.
    pub fn new(desired: Value, live: Option<Value>) -> Self {
        Self { desired, live, reason: None }
    }

    /// The live value at a path, or null.
    pub fn live_at(&self, path: &str) -> &Value {
        self.live.as_ref().map_or(&Value::Null, |live| live.at(path))
    }

    /// Whether the object exists, and the desired one sets something at this path that it does not have.
    /// What only the live object has, such as a default, is no difference.
    pub fn sets_other(&self, path: &str) -> bool {
        self.live.is_some() && !is_within(self.desired.at(path), self.live_at(path))
    }

    /// Whether the object exists, and is not exactly as desired at this path. Empty and absent are the same.
    pub fn differs(&self, path: &str) -> bool {
        self.sets_other(path) || !is_within(self.live_at(path), self.desired.at(path))
    }

    /// Takes the live value at this path, if there is one.
    pub fn keeping(self, path: &str) -> Self {
        match self.live_at(path).clone() {
            Value::Null => self,
            value => self.setting(path, value),
        }
    }

    /// Puts a value at this path.
    pub fn setting(mut self, path: &str, value: impl Into<Value>) -> Self {
        self.desired.set(path, value);
        self
    }

    /// Says why, for plans and logs.
    pub fn because(self, code: &str, message: impl Into<String>) -> Self {
        Self { reason: Some(Reason::new(code, message)), ..self }
    }

    /// Creates or updates the object.
    pub fn apply(self) -> Result<Decision> {
        Ok(Decision { reason: self.reason, ..Action::Apply(self.desired).into() })
    }

    /// Deletes the live object, once the API server has accepted the desired one in a dry run.
    pub fn recreate(self, propagation: Propagation) -> Result<Decision> {
        Ok(Decision { reason: self.reason, ..Action::Recreate(self.desired, propagation).into() })
    }
}

/// Whether `whole` has everything that `part` sets. The API server stores no empty values, so they set nothing.
fn is_within(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Null, _) => true,
        (Value::Object(fields), _) => fields.iter().all(|(key, value)| is_within(value, &whole[key])),
        (Value::Array(items), _) => {
            let others = whole.items("");
            items.len() == others.len() && items.iter().zip(others).all(|(item, other)| is_within(item, other))
        }
        (_, Value::Null) => *part == "" || *part == false || *part == 0,
        _ => part == whole,
    }
}

#[cfg(test)]
mod tests {
    use crate::{Change, json};

    #[test]
    fn a_default_is_a_difference_only_in_an_exact_comparison() {
        let change = Change::new(json!({"a": {"x": 1, "y": ""}}), Some(json!({"a": {"x": 1, "default": 2}})));
        assert!(!change.sets_other("/a"));
        assert!(change.differs("/a"));
        assert!(!change.differs("/a/x") && !change.differs("/a/y"));
    }

    #[test]
    fn nothing_differs_from_an_absent_object() {
        let change = Change::new(json!({"a": 1}), None);
        assert!(!change.differs("/a"));
        assert_eq!(change.keeping("/a").desired, json!({"a": 1}));
    }
}
