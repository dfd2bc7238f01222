//! What the planner returns.

use super::drift;
use crate::model::{Object, ObjectRef, ReadError, Reason};
use crate::plugins::Plugin;
use crate::sandbox::wit::Propagation;
use serde::Serialize;
use serde_json::Value;
use std::sync::{Arc, Weak};
use std::time::Duration;

/// One round for one parent.
#[derive(Default)]
pub struct Plan {
    /// In order. Nothing after a failed [prerequisite](Action::is_prerequisite) may be sent.
    pub writes: Vec<Write>,
    /// What later rounds will write if these writes go well: later waves, and pruning. Complete only in a preview.
    pub later: Vec<Write>,
    /// One for each child that is wanted or being removed.
    pub verdicts: Vec<Verdict>,
    /// Why the parent is not ready.
    pub findings: Vec<Finding>,
    /// The controller's own fields for the status. None leaves the stored ones.
    pub status: Option<Value>,
    /// Whether findings go to the status. Otherwise they go to Events.
    pub owns_status: bool,
    pub recheck_after: Option<Duration>,
    /// The writes give something up for good, so the plan counts only if made from the API server's own answers.
    pub needs_confirmation: bool,
    /// What the controller says blocks deletion: how many, and what.
    pub remaining: Option<(u32, Option<String>)>,
    /// The parent is none of this controller's business, or the writes end that. There is nothing to report.
    pub is_finished: bool,
    pub seen: Option<Seen>,
}

/// What one call was given and what it read. It is kept only in a preview, which can save it as a test case.
pub struct Seen {
    pub plugin: Arc<Plugin>,
    pub now: jiff::Timestamp,
    pub desired: Option<String>,
    pub live: Option<Arc<Object>>,
    pub memo: Option<String>,
    pub reads: Vec<Arc<Object>>,
}

impl Plan {
    pub fn recheck_within(&mut self, delay: Option<Duration>) {
        self.recheck_after = self.recheck_after.into_iter().chain(delay).min();
    }

    /// The objects on which a version broke, and how.
    pub fn breakages(&self, version: &Arc<Plugin>, parent: &ObjectRef) -> Vec<(ObjectRef, String)> {
        let findings = self.findings.iter().filter(|finding| finding.culprit.as_ptr() == Arc::as_ptr(version));
        findings
            .map(|finding| (finding.subject.as_deref().unwrap_or(parent).clone(), finding.reason.message.clone()))
            .collect()
    }

    pub(super) fn add(&mut self, mut verdict: Verdict) {
        self.writes.append(&mut verdict.writes);
        self.findings.extend(verdict.finding.clone().map(|finding| finding.about(&verdict.target)));
        self.recheck_within(verdict.recheck_after);
        self.verdicts.push(verdict);
    }
}

/// What was decided about one child.
pub struct Verdict {
    pub target: ObjectRef,
    /// The policy that decided, if it came to that.
    pub plugin: Option<String>,
    /// Such as `apply` or `wait`.
    pub decision: Option<&'static str>,
    pub reason: Option<Reason>,
    /// None once the child is ready, or gone.
    pub finding: Option<Finding>,
    pub seen: Option<Seen>,
    /// Its policy said to apply or keep it. With no write left, it is then known to be applied.
    pub(super) is_accepted: bool,
    pub(super) writes: Vec<Write>,
    pub(super) recheck_after: Option<Duration>,
}

impl Verdict {
    pub(super) fn new(target: &ObjectRef) -> Self {
        let target = target.clone();
        Self {
            target,
            plugin: None,
            decision: None,
            reason: None,
            finding: None,
            seen: None,
            is_accepted: false,
            writes: Vec::new(),
            recheck_after: None,
        }
    }
}

/// One reason that a parent is not ready.
#[derive(Clone, Debug)]
pub struct Finding {
    pub subject: Option<Box<ObjectRef>>,
    pub reason: Reason,
    /// A person has to act.
    pub is_stalled: bool,
    /// No watch will tell when this is over, so it is tried again with backoff.
    pub retry: bool,
    /// Something went wrong in deciding, so nothing is pruned.
    pub is_error: bool,
    /// The very version that broke, if one did.
    pub culprit: Weak<Plugin>,
}

impl Finding {
    pub fn waiting(code: &str, message: impl AsRef<str>) -> Self {
        Self {
            subject: None,
            reason: Reason::new(code, message),
            is_stalled: false,
            retry: false,
            is_error: false,
            culprit: Weak::new(),
        }
    }

    pub fn stalled(code: &str, message: impl AsRef<str>) -> Self {
        Self { is_stalled: true, is_error: true, ..Self::waiting(code, message) }
    }

    pub fn retrying(code: &str, message: impl AsRef<str>) -> Self {
        Self { retry: true, is_error: true, ..Self::waiting(code, message) }
    }

    pub fn about(self, subject: &ObjectRef) -> Self {
        Self { subject: Some(Box::new(subject.clone())), ..self }
    }
}

impl From<ReadError> for Finding {
    fn from(error: ReadError) -> Self {
        let message = error.to_string();
        match error {
            ReadError::NotInstalled => Self::waiting("KindNotInstalled", message),
            ReadError::ServedAs(_) => Self::stalled("VersionNotServed", message),
            ReadError::Denied(_) => Self { retry: true, ..Self::stalled("Forbidden", message) },
            ReadError::Unavailable(_) => Self::retrying("ReadFailed", message),
        }
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.subject.iter().try_for_each(|subject| write!(f, "{subject}: "))?;
        f.write_str(&self.reason.message)
    }
}

/// One change to one object.
#[derive(Clone, Debug)]
pub struct Write {
    pub action: Action,
    pub target: ObjectRef,
    /// What the decision saw. Its UID and resourceVersion are the write's preconditions, and None means absent.
    pub before: Option<Arc<Object>>,
    pub op: Op,
    pub manager: String,
    /// The user to impersonate.
    pub account: Option<String>,
    /// The plugin that decided.
    pub plugin: String,
    pub reason: Option<Reason>,
    /// Whether it could be one round of a fight with another program, which a first create or a status cannot.
    pub is_repeatable: bool,
}

/// What a write is for, in the words of logs, plans and metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    /// An update back to an unchanged intent.
    Repair,
    Adopt,
    Recreate,
    Delete,
    Release,
    Patch,
    Evict,
    /// The parent's inventory, finalizer and own fields.
    Record,
    Hold,
    Unhold,
    Status,
}

impl Action {
    pub fn is_prerequisite(self) -> bool {
        matches!(self, Self::Record | Self::Hold)
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Debug)]
pub enum Op {
    /// A server-side apply, after setting managedFields if there are earlier managers to take over from.
    Apply {
        object: Value,
        managed_fields: Option<Value>,
    },
    /// A JSON merge patch.
    Patch(Value),
    /// A delete, if a dry run accepts the replacement.
    Recreate {
        replacement: Value,
        propagation: Propagation,
    },
    Delete(Propagation),
    Evict,
}

impl Write {
    /// A patch by the host itself.
    pub fn patch(action: Action, before: &Arc<Object>, patch: Value, manager: String, plugin: &str) -> Self {
        let (target, before) = (before.reference.clone(), Some(before.clone()));
        Self {
            action,
            target,
            before,
            op: Op::Patch(patch),
            manager,
            account: None,
            plugin: plugin.into(),
            reason: None,
            is_repeatable: action == Action::Hold,
        }
    }

    pub fn before_value(&self) -> Value {
        self.before.as_ref().map_or(Value::Null, |before| before.value())
    }

    /// The object as it should be afterwards, but for what the API server fills in. Null if it will be gone.
    pub fn predicted(&self) -> Value {
        match (&self.op, &self.before) {
            (Op::Apply { object, .. }, None) | (Op::Recreate { replacement: object, .. }, _) => object.clone(),
            (Op::Apply { object, .. }, Some(live)) => {
                drift::predict(object, live, &self.manager, self.action == Action::Adopt)
            }
            (Op::Patch(patch), _) => {
                let mut object = self.before_value();
                json_patch::merge(&mut object, patch);
                object
            }
            (Op::Delete(_) | Op::Evict, _) => Value::Null,
        }
    }
}

/// Whether a merge patch would leave an object as it is.
pub fn changes_nothing(patch: &Value, object: &Object) -> bool {
    let before = object.value();
    let mut after = before.clone();
    json_patch::merge(&mut after, patch);
    before == after
}
