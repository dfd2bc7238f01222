//! What all roles share.

use crate::{Json, Value};
use std::fmt;

/// The result of a decision or a read.
pub type Result<T> = std::result::Result<T, Error>;

/// Why something is so.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    /// CamelCase. It ends up as the reason of a condition or an Event.
    pub code: String,
    /// For a person.
    pub message: String,
}

impl Reason {
    /// A reason with a CamelCase code.
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into() }
    }
}

/// A call that could not decide. The host changes nothing on its account.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// What went wrong.
    pub reason: Reason,
    /// Whether only a change to the object, or to something that the call read, can help.
    pub permanent: bool,
}

impl Error {
    /// Tried again with backoff.
    pub fn transient(code: &str, message: impl Into<String>) -> Self {
        Self { reason: Reason::new(code, message), permanent: false }
    }

    /// Tried again only when the object, or something that the call read, has changed.
    pub fn permanent(code: &str, message: impl Into<String>) -> Self {
        Self { reason: Reason::new(code, message), permanent: true }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.reason.code, self.reason.message)
    }
}

impl std::error::Error for Error {}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::permanent("InvalidObject", error.to_string())
    }
}

/// Names one Kubernetes object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectRef {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// None stands for the namespace of the object that the call is about.
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
}

impl ObjectRef {
    /// An object that is cluster-scoped, or in the namespace of the object that the call is about.
    pub fn new(api_version: &str, kind: &str, name: &str) -> Self {
        Self { api_version: api_version.into(), kind: kind.into(), namespace: None, name: name.into() }
    }

    /// The reference to an object.
    pub fn of(object: &Value) -> Self {
        let namespace = object.namespace().map(String::from);
        Self { namespace, ..Self::new(object.text("/apiVersion"), object.kind(), object.name()) }
    }

    /// The same name in another namespace.
    pub fn within(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }
}
