//! Reads.

use super::object::Object;
use super::reference::Kind;
use kube_core::{Selector, SelectorExt};
use serde_json::Value;
use std::sync::Arc;

/// The answer to a read of one object.
pub type Found = Result<Option<Arc<Object>>, ReadError>;

/// Which objects to list.
#[derive(Clone, Debug)]
pub struct Query {
    /// Their kind.
    pub kind: Kind,
    /// Their namespace. None is every namespace.
    pub namespace: Option<String>,
    /// The labels that they must have.
    pub selector: Selector,
    /// A value that they must have.
    pub field: Option<FieldMatch>,
}

impl Query {
    /// Makes a query for every object of a kind in one namespace, or in all.
    pub fn all(kind: &Kind, namespace: Option<&str>) -> Self {
        Self { kind: kind.clone(), namespace: namespace.map(String::from), selector: Selector::default(), field: None }
    }

    /// Whether an object matches.
    pub fn picks(&self, object: &Object) -> bool {
        object.reference.kind.is(self.kind.group(), &self.kind.name)
            && (self.namespace.is_none() || object.reference.namespace == self.namespace)
            && self.selector.matches(&object.meta.labels)
            && self
                .field
                .as_ref()
                .is_none_or(|field| FieldMatch::values(&field.path, &object.value()).contains(&field.value))
    }
}

/// A value at a JSON pointer in which `*` stands for every element of a list.
#[derive(Clone, Debug, Hash)]
pub struct FieldMatch {
    /// The pointer.
    pub path: String,
    /// The text that one of the scalars there must have.
    pub value: String,
}

impl FieldMatch {
    /// Returns the scalars at a path, as text.
    pub fn values(path: &str, object: &Value) -> Vec<String> {
        let mut found = vec![object];
        for segment in path.split('/').skip(1) {
            found = match segment {
                "*" => found.into_iter().filter_map(Value::as_array).flatten().collect(),
                _ => found.into_iter().filter_map(|value| value.pointer(&format!("/{segment}"))).collect(),
            };
        }
        let text = |value: &Value| match value {
            Value::String(text) => Some(text.clone()),
            Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
            _ => None,
        };
        found.into_iter().filter_map(text).collect()
    }
}

/// Why a read gave no answer. Only `NotInstalled` means that there are no such objects.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum ReadError {
    /// No version of the kind is served.
    #[error("the cluster does not have this kind")]
    NotInstalled,
    /// The kind is served only at another API version, which is this one.
    #[error("the cluster serves this kind only as {0}")]
    ServedAs(String),
    /// RBAC or a plugin's grants do not allow the read, or it is malformed.
    #[error("{0}")]
    Denied(String),
    /// The read failed, and may succeed later.
    #[error("{0}")]
    Unavailable(String),
}
