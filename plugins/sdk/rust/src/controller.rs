//! The controller role: what an object should have, and when it may go.

use crate::{Context, Manifest, ObjectRef, Reason, Result, Step, Value};
use serde::Serialize;
use std::time::Duration;

/// What objects of a kind should have, and when they may go.
pub trait Controller {
    /// Names the kinds that this controller watches, and the access that it needs.
    fn describe(manifest: Manifest) -> Manifest;

    /// Everything that the object should have now. An earlier child that the plan lacks is pruned.
    fn reconcile(object: &Value, cx: &Context) -> Result<Plan>;

    /// Whether an object that is being deleted may go. Called only after a plan with [`Plan::with_finalizer`].
    fn finalize(_object: &Value, _cx: &Context) -> Result<Teardown> {
        Ok(Teardown::Done)
    }
}

/// Everything that an object should have now.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Plan {
    /// Kept as text, which takes a tenth of the memory.
    pub(crate) children: Vec<String>,
    /// Earlier children that stay as they are.
    pub kept: Vec<ObjectRef>,
    /// Writes to objects that are not its children.
    pub steps: Vec<Step>,
    /// For the object.
    pub events: Vec<Event>,
    /// For the host's metrics.
    pub gauges: Vec<Gauge>,
    /// A JSON merge patch for the object itself.
    pub own_fields: Option<Value>,
    /// Fields of the object's status.
    pub status: Option<Value>,
    /// Objects that must outlive this one's need for them.
    pub holds: Vec<ObjectRef>,
    /// Whether [`Controller::finalize`] must run before the object goes.
    pub needs_finalizer: bool,
    /// How long deletion may take before the host reports it.
    pub deletion_deadline: Option<Duration>,
    /// Why the object is not ready yet, apart from its children.
    pub waiting: Option<Reason>,
    /// The note for later calls. None clears it.
    pub memo: Option<String>,
    /// When to ask again, even if nothing changes.
    pub recheck_after: Option<Duration>,
}

impl Plan {
    /// A plan with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a child: a whole manifest as a [`Value`] or a typed object. Its namespace defaults to the parent's.
    pub fn child(mut self, child: impl Serialize) -> Self {
        self.children.push(to_text(&child));
        self
    }

    /// Adds children. An `Option` adds one or none.
    pub fn children(self, children: impl IntoIterator<Item = impl Serialize>) -> Self {
        children.into_iter().fold(self, Self::child)
    }

    /// Adds another plan's children. Within a wave, children are written in the order in which they were added.
    pub fn children_of(mut self, other: Self) -> Self {
        self.children.extend(other.children);
        self
    }

    /// The children so far.
    pub fn to_children(&self) -> Vec<Value> {
        self.children.iter().flat_map(|child| serde_json::from_str(child)).collect()
    }

    /// Leaves an earlier child as it is, with no manifest. If it has gone, it is not created again.
    pub fn keep(mut self, child: ObjectRef) -> Self {
        self.kept.push(child);
        self
    }

    /// Adds a write to an object that this call has read, and that is not a child. Steps go in order, once the memo is stored.
    pub fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    /// Records an Event on the object, once however many plans have it.
    pub fn event(mut self, event: Event) -> Self {
        self.events.push(event);
        self
    }

    /// Serves a number as the metric `trimtab_custom_NAME`, for as long as plans have it.
    pub fn gauge(mut self, name: &str, labels: &[(&str, &str)], value: f64) -> Self {
        let labels = labels.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        self.gauges.push(Gauge { name: name.into(), labels, value });
        self
    }

    /// Sets fields on the object itself. A field dropped later keeps its value. Needs [`Verb::Patch`](crate::Verb).
    pub fn with_own_fields(self, fields: Value) -> Self {
        Self { own_fields: Some(fields), ..self }
    }

    /// Sets fields of the status. The host adds `observedGeneration` and its own conditions.
    pub fn with_status(self, status: Value) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Keeps another object alive. [`Context::holding`] tells when the hold is in place.
    pub fn hold(mut self, target: ObjectRef) -> Self {
        self.holds.push(target);
        self
    }

    /// Has [`Controller::finalize`] run before the object goes.
    pub fn with_finalizer(self) -> Self {
        Self { needs_finalizer: true, ..self }
    }

    /// Has the host report a deletion that takes longer. Nothing is ever forced.
    pub fn with_deletion_deadline(self, deadline: Option<Duration>) -> Self {
        Self { deletion_deadline: deadline, ..self }
    }

    /// Keeps the object from being Ready. The rest of the plan is still carried out.
    pub fn waiting(self, code: &str, message: impl Into<String>) -> Self {
        Self { waiting: Some(Reason::new(code, message)), ..self }
    }

    /// Leaves a short note, stored together with the own fields and before any child is written.
    pub fn with_memo(self, memo: impl Into<String>) -> Self {
        Self { memo: Some(memo.into()), ..self }
    }

    /// Asks again after this long, even if nothing changes.
    pub fn recheck_after(self, delay: Duration) -> Self {
        Self { recheck_after: Some(delay), ..self }
    }
}

/// Something for a person to notice.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    pub reason: Reason,
    /// Whether its type is Warning, and not Normal.
    pub is_warning: bool,
}

impl Event {
    /// Of the type Normal.
    pub fn normal(code: &str, message: impl Into<String>) -> Self {
        Self { reason: Reason::new(code, message), is_warning: false }
    }

    /// Of the type Warning.
    pub fn warning(code: &str, message: impl Into<String>) -> Self {
        Self { is_warning: true, ..Self::normal(code, message) }
    }
}

/// A number about an object.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gauge {
    /// Such as `replication_lag_seconds`.
    pub name: String,
    /// Names and values.
    pub labels: Vec<(String, String)>,
    /// Its present value.
    pub value: f64,
}

/// Whether an object may go.
#[derive(Clone, Debug, PartialEq)]
pub enum Teardown {
    /// Yes. The host confirms the reads with the API server, removes the children and then its finalizer.
    Done,
    /// Not yet.
    Blocked(Blocked),
}

/// Why an object may not go yet.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Blocked {
    /// Shown in the object's conditions or Events.
    pub reason: Reason,
    /// How many things are left.
    pub remaining: u32,
    /// What those things are, for the log.
    pub breakdown: Option<String>,
    pub(crate) children: Vec<String>,
    /// As in a plan.
    pub steps: Vec<Step>,
    /// As in a plan.
    pub events: Vec<Event>,
    /// Fields of the object's status.
    pub status: Option<Value>,
    /// When to ask again, even if nothing changes.
    pub recheck_after: Option<Duration>,
}

impl Blocked {
    /// Blocked by this many things.
    pub fn new(remaining: u32, code: &str, message: impl Into<String>) -> Self {
        let reason = Reason::new(code, message);
        let (children, steps, events) = Default::default();
        Self { reason, remaining, breakdown: None, children, steps, events, status: None, recheck_after: None }
    }

    /// Says what the remaining things are, for the log.
    pub fn with_breakdown(self, breakdown: impl Into<String>) -> Self {
        Self { breakdown: Some(breakdown.into()), ..self }
    }

    /// Adds an object that the cleanup needs, such as a Job. It is removed with the other children.
    pub fn child(mut self, child: impl Serialize) -> Self {
        self.children.push(to_text(&child));
        self
    }

    /// As [`Plan::step`].
    pub fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    /// As [`Plan::event`].
    pub fn event(mut self, event: Event) -> Self {
        self.events.push(event);
        self
    }

    /// Sets fields of the status.
    pub fn with_status(self, status: Value) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Asks again after this long, even if nothing changes.
    pub fn recheck_after(self, delay: Duration) -> Self {
        Self { recheck_after: Some(delay), ..self }
    }
}

impl From<Blocked> for Teardown {
    fn from(blocked: Blocked) -> Self {
        Self::Blocked(blocked)
    }
}

fn to_text(child: &impl Serialize) -> String {
    serde_json::to_string(child).expect("a child must be representable as JSON")
}
