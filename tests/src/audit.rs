//! The API server's audit log, which counts a host's requests exactly.

use crate::Value;
use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;

/// Hosts run as service accounts, and nothing else here does. The garbage collector signs in as the administrator.
/// A delete is logged with its body, which names the UID.
pub(crate) const POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted]
rules:
  - {level: Request, userGroups: ['system:serviceaccounts'], verbs: [delete]}
  - {level: Metadata, userGroups: ['system:serviceaccounts']}
  - level: Request
    users: [admin]
    verbs: [delete]
    resources: [{group: '', resources: [configmaps, secrets, services]}, {group: apps, resources: [deployments]}]
";

/// A moment in the audit log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark(usize);

/// One request for a resource. It prints, and compares with text, as `patch deployments/web` or `patch bundles/app/status`.
#[derive(Clone)]
pub struct Request {
    /// The moment just before it arrived.
    pub at: Mark,
    /// A user's name, or [`Self::GARBAGE_COLLECTOR`].
    pub user: String,
    /// The user that it impersonated, or empty.
    pub acting_as: String,
    /// A server-side apply is a `patch`, also where it creates.
    pub verb: String,
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    pub uri: String,
    /// The UID that an answered delete was meant for, or empty.
    pub uid: String,
    /// None while it is being served.
    pub code: Option<u64>,
}

impl Request {
    /// Stands for a user. Only its deletes of ConfigMaps, Secrets, Services and Deployments are logged.
    pub const GARBAGE_COLLECTOR: &str = "generic-garbage-collector";

    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch") && self.resource != "selfsubjectreviews"
    }

    fn from_event(event: &Value, at: Mark) -> Self {
        let text = |path| event.pointer(path).and_then(Value::as_str).unwrap_or_default().to_owned();
        let is_collector = text("/userAgent").ends_with(Self::GARBAGE_COLLECTOR);
        Self {
            at,
            user: if is_collector { Self::GARBAGE_COLLECTOR.into() } else { text("/user/username") },
            acting_as: text("/impersonatedUser/username"),
            verb: text("/verb"),
            resource: text("/objectRef/resource"),
            subresource: text("/objectRef/subresource"),
            namespace: text("/objectRef/namespace"),
            name: text("/objectRef/name"),
            uri: text("/requestURI"),
            uid: text("/requestObject/preconditions/uid"),
            code: event["responseStatus"]["code"].as_u64(),
        }
    }
}

impl std::fmt::Display for Request {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let target = format!("{}/{}/{}", self.resource, self.name, self.subresource);
        write!(out, "{} {}", self.verb, target.trim_end_matches('/'))
    }
}

impl std::fmt::Debug for Request {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{self} ({})", self.code.map_or("unanswered".into(), |code| code.to_string()))
    }
}

impl PartialEq<&str> for Request {
    fn eq(&self, text: &&str) -> bool {
        self.to_string().as_str() == *text
    }
}

/// Requests in the order of arrival. Each is logged before it is served, so no effect is seen ahead of its entry.
#[derive(Default)]
pub(crate) struct AuditLog {
    path: PathBuf,
    bytes_read: u64,
    requests: Vec<Request>,
    unanswered: HashMap<String, usize>,
}

impl AuditLog {
    pub fn new(path: PathBuf) -> Self {
        Self { path, ..Self::default() }
    }

    pub fn mark(&mut self) -> Mark {
        self.catch_up();
        Mark(self.requests.len())
    }

    pub fn since(&mut self, mark: Mark) -> &[Request] {
        self.catch_up();
        &self.requests[mark.0..]
    }

    fn catch_up(&mut self) {
        let mut file = BufReader::new(File::open(&self.path).expect("open the audit log"));
        file.seek(SeekFrom::Start(self.bytes_read)).expect("seek in the audit log");
        let mut line = Vec::new();
        while file.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            self.bytes_read += line.len() as u64;
            // A server that is killed can leave half a line.
            if let Ok(event) = serde_json::from_slice(&line) {
                self.record(&event);
            }
            line.clear();
        }
    }

    fn record(&mut self, event: &Value) {
        let id = event["auditID"].to_string();
        if let Some(index) = self.unanswered.remove(&id) {
            self.requests[index] = Request::from_event(event, Mark(index));
        } else if event["objectRef"]["resource"].is_string() {
            let index = self.requests.len();
            self.unanswered.insert(id, index);
            self.requests.push(Request::from_event(event, Mark(index)));
        }
    }
}
