//! Requests to Pods, Services and granted origins, for controllers. Send them with [`Context::send`](crate::Context::send).
//!
//! An origin gets only GET and HEAD until the plugin's finalizer is stored on the object.
//! A call may be repeated, so every request must be safe to send twice.

use crate::{ObjectRef, Result, Value};

/// What to send.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// Such as `PUT`.
    pub method: String,
    /// An absolute URL.
    pub url: String,
    /// Names and values.
    pub headers: Vec<(String, String)>,
    /// May be empty.
    pub body: Vec<u8>,
    /// The Pod or Service to send it to.
    pub peer: Option<ObjectRef>,
    /// The Secret with the authority to trust and the client's certificate.
    pub tls_secret: Option<ObjectRef>,
}

impl Request {
    /// A request without headers or a body.
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Self {
            method: method.into(),
            url: url.into(),
            headers: Vec::new(),
            body: Vec::new(),
            peer: None,
            tls_secret: None,
        }
    }

    /// Sends it to a Pod or a Service, which needs [`Verb::Read`](crate::Verb) and [`Verb::Connect`](crate::Verb). The
    /// URL's host is then only the name that the server's certificate must have.
    pub fn to(self, peer: ObjectRef) -> Self {
        Self { peer: Some(peer), ..self }
    }

    /// Trusts only the `ca.crt` of this Secret in the object's namespace, and presents its `tls.crt` and `tls.key`.
    pub fn with_tls(self, secret: &str) -> Self {
        Self { tls_secret: Some(ObjectRef::new("v1", "Secret", secret)), ..self }
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets a JSON body.
    pub fn json(self, body: &Value) -> Self {
        Self { body: body.to_string().into_bytes(), ..self.header("content-type", "application/json") }
    }
}

/// What came back, whatever its status.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response {
    /// Such as 404.
    pub status: u16,
    /// Names and values.
    pub headers: Vec<(String, String)>,
    /// May be empty.
    pub body: Vec<u8>,
}

impl Response {
    /// Whether the status is 2xx.
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The body as JSON.
    pub fn json(&self) -> Result<Value> {
        Ok(serde_json::from_slice(&self.body)?)
    }
}
