//! What plugins and the host say to each other, in the host's own types.
//!
//! `wit/` documents each field. Everything that comes from a plugin is unchecked.

#![allow(missing_docs, reason = "the types mirror the WIT")]

use crate::model::{FieldMatch, Kind, ObjectRef, Propagation};
use serde::{Deserialize, Serialize};
use std::hash::{Hash, Hasher};
use std::time::Duration;

/// A reason in a plugin's own words, which may hold anything: Secret values, escape codes, megabytes.
#[derive(Clone, Debug, Hash)]
pub struct RawReason {
    pub code: String,
    pub message: String,
}

#[derive(Clone, Debug)]
pub enum Failure {
    Transient(RawReason),
    Permanent(RawReason),
}

#[derive(Clone, Debug, Default, Hash)]
pub enum Health {
    #[default]
    Ready,
    Progressing(RawReason),
    Failed(RawReason),
}

#[derive(Clone, Debug, Hash)]
pub enum Step {
    Patch(ObjectRef, String),
    Evict(ObjectRef),
    Delete(ObjectRef),
}

#[derive(Clone, Debug, Default, Hash)]
pub enum Decision {
    #[default]
    Keep,
    Apply(String),
    Prepare(Vec<Step>),
    Recreate(String, Propagation),
    Delete(Propagation),
    Release,
    Wait(RawReason),
    Refuse(RawReason),
}

impl Decision {
    /// Returns the word that metrics, plans and cases have for it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Keep => "keep",
            Self::Apply(_) => "apply",
            Self::Prepare(_) => "prepare",
            Self::Recreate(..) => "recreate",
            Self::Delete(_) => "delete",
            Self::Release => "release",
            Self::Wait(_) => "wait",
            Self::Refuse(_) => "refuse",
        }
    }
}

#[derive(Clone, Debug, Default, Hash)]
pub struct PolicyAnswer {
    pub decision: Decision,
    pub reason: Option<RawReason>,
    /// The child's health. None leaves it to the standard policy.
    pub health: Option<Health>,
    pub memo: Option<String>,
    pub recheck_after: Option<Duration>,
}

/// The roles that have a say in an object's health and removal.
#[derive(Clone, Copy, Debug, Hash)]
pub enum Judge {
    Policy,
    Rule,
}

#[derive(Clone, Debug, Default, Hash)]
pub enum Verdict {
    #[default]
    Pass,
    Amend(String),
    Release,
    Wait(RawReason),
    Refuse(RawReason),
}

impl Verdict {
    /// Returns the word that plans have for it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Amend(_) => "amend",
            Self::Release => "release",
            Self::Wait(_) => "wait",
            Self::Refuse(_) => "refuse",
        }
    }
}

#[derive(Clone, Debug, Default, Hash)]
pub struct RuleAnswer {
    pub verdict: Verdict,
    pub reason: Option<RawReason>,
    pub health: Option<Health>,
    pub recheck_after: Option<Duration>,
}

/// Who has sent a request to the API server.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Requester {
    pub username: String,
    pub groups: Vec<String>,
    pub is_final: bool,
    /// The rest of the AdmissionReview's `request`, without its objects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<serde_json::Value>,
}

#[derive(Clone, Debug, Default, Hash)]
pub struct ControllerAnswer {
    pub children: Vec<String>,
    pub keep: Vec<ObjectRef>,
    pub steps: Vec<Step>,
    pub events: Vec<RawEvent>,
    pub gauges: Vec<Gauge>,
    pub own_fields: Option<String>,
    pub status: Option<String>,
    pub holds: Vec<ObjectRef>,
    pub needs_finalizer: bool,
    pub deletion_deadline_ms: Option<u64>,
    pub waiting: Option<RawReason>,
    pub memo: Option<String>,
    pub recheck_after: Option<Duration>,
}

#[derive(Clone, Debug, Hash)]
pub struct RawEvent {
    pub reason: RawReason,
    pub is_warning: bool,
}

#[derive(Clone, Debug)]
pub struct Gauge {
    pub name: String,
    pub labels: Vec<(String, String)>,
    pub value: f64,
}

impl Hash for Gauge {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.name, &self.labels, self.value.to_bits()).hash(state);
    }
}

#[derive(Clone, Debug, Hash)]
pub enum Teardown {
    Done,
    Blocked(Blocked),
}

#[derive(Clone, Debug, Hash)]
pub struct Blocked {
    pub reason: RawReason,
    pub remaining: u32,
    pub breakdown: Option<String>,
    pub children: Vec<String>,
    pub steps: Vec<Step>,
    pub events: Vec<RawEvent>,
    pub status: Option<String>,
    pub recheck_after: Option<Duration>,
}

#[derive(Clone, Hash)]
pub struct ListRequest {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub label_selector: Option<String>,
    pub field: Option<FieldMatch>,
}

pub struct ChildState {
    pub target: ObjectRef,
    pub live: Option<String>,
    pub health: Health,
}

/// A reference's own hash leaves out the version, which the plugin sees.
impl Hash for ChildState {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.target, &self.target.kind, &self.live, &self.health).hash(state);
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

pub struct HttpRequest {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub peer: Option<ObjectRef>,
    pub tls_secret: Option<ObjectRef>,
}

pub struct HttpResponse {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

pub enum HttpError {
    Denied(String),
    Failed(String),
}

/// Where an HTTP request goes, and with which certificates. The default looks the URL's host up, and trusts the usual
/// authorities.
#[derive(Default)]
pub struct Route {
    pub address: Option<std::net::IpAddr>,
    /// The certificates to trust, as PEM.
    pub authority: Option<Vec<u8>>,
    /// A certificate and its key, as PEM.
    pub identity: Option<Vec<u8>>,
}
