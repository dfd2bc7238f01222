//! The policy role: how one child gets from its live state to its desired one.

use crate::{Change, Context, Health, Json, Manifest, ObjectRef, Reason, Result, Value};
use std::time::Duration;

/// How children of a kind get from their live state to their desired one.
pub trait Policy {
    /// Names the kinds that this policy serves, and the access that it needs.
    fn describe(manifest: Manifest) -> Manifest;

    /// Decides about a child that the parent wants.
    fn decide(change: Change, cx: &Context) -> Result<Decision>;

    /// Decides about a child that the parent no longer wants. The host releases one that is marked to be kept.
    /// Without this method, the standard policy for the kind decides.
    fn remove(_live: &Value, cx: &Context) -> Result<Decision> {
        cx.note_default();
        Ok(Action::Delete(Propagation::Background).into())
    }

    /// Judges the live child. Without this method, the standard policy for the kind does.
    fn health(live: &Value, cx: &Context) -> Result<Health> {
        cx.note_default();
        Ok(Health::from_conditions(live))
    }

    /// Judges, for [`Context::children`], a child that is gone and has left a memo. None is "missing".
    fn health_of_absent(_: &Context) -> Option<Health> {
        None
    }
}

/// What happens to the dependents of a deleted object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    /// They are deleted after it.
    Background,
    /// They are deleted before it.
    Foreground,
    /// They stay.
    Orphan,
}

/// Something to do first, to the live child or to an object that this call has read. Each needs its [`Verb`](crate::Verb).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Step {
    /// A JSON merge patch.
    Patch(ObjectRef, Value),
    /// Evicts a Pod. A refusal by a PodDisruptionBudget is waited out.
    Evict(ObjectRef),
    /// Deletes the object.
    Delete(ObjectRef),
}

/// What the host should do about a child.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Action {
    /// Nothing.
    Keep,
    /// Create or update by server-side apply. The host skips it where it would change nothing.
    Apply(Value),
    /// Carry out these steps, then ask again.
    Prepare(Vec<Step>),
    /// Delete the live object if the API server accepts this one in a dry run. Once it is gone, ask again.
    Recreate(Value, Propagation),
    /// Delete a child that is no longer desired.
    Delete(Propagation),
    /// Leave a child that is no longer desired in place, and stop managing it.
    Release,
    /// Nothing yet. The parent shows the reason.
    Wait(Reason),
    /// Nothing until a person acts. The parent is Stalled with the reason.
    Refuse(Reason),
}

/// An [`Action`] and what goes with it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Decision {
    /// What to do.
    pub action: Action,
    /// Why, for plans and logs.
    pub reason: Option<Reason>,
    /// Takes the place of [`Policy::health`].
    pub health: Option<Health>,
    /// The note for later calls. None clears it.
    pub memo: Option<String>,
    /// When to ask again, even if nothing changes.
    pub recheck_after: Option<Duration>,
}

impl From<Action> for Decision {
    fn from(action: Action) -> Self {
        Self { action, reason: None, health: None, memo: None, recheck_after: None }
    }
}

impl Decision {
    /// Do nothing.
    pub fn keep() -> Self {
        Action::Keep.into()
    }

    /// Carry out these steps, then ask again.
    pub fn prepare(steps: impl IntoIterator<Item = Step>) -> Self {
        Action::Prepare(steps.into_iter().collect()).into()
    }

    /// Do nothing yet.
    pub fn wait(code: &str, message: impl Into<String>) -> Self {
        Action::Wait(Reason::new(code, message)).into()
    }

    /// Do nothing until a person acts.
    pub fn refuse(code: &str, message: impl Into<String>) -> Self {
        Action::Refuse(Reason::new(code, message)).into()
    }

    /// Says why, for plans and logs.
    pub fn because(self, code: &str, message: impl Into<String>) -> Self {
        Self { reason: Some(Reason::new(code, message)), ..self }
    }

    /// Gives the child's health, where it depends on more than the live object.
    pub fn with_health(self, health: Health) -> Self {
        Self { health: Some(health), ..self }
    }

    /// Leaves a short note, stored before the action, that outlives the child and the host.
    pub fn with_memo(self, memo: impl Into<String>) -> Self {
        Self { memo: Some(memo.into()), ..self }
    }

    /// Asks again after this long, even if nothing changes.
    pub fn recheck_after(self, delay: Duration) -> Self {
        Self { recheck_after: Some(delay), ..self }
    }
}

/// One call as the host makes it: the decision, and the health that goes with it if the policy has a view.
pub(crate) fn run<P: Policy>(
    desired: Option<Value>,
    live: Option<Value>,
    cx: &Context,
) -> Result<(Decision, Option<Health>)> {
    let health = match &live {
        Some(live) => cx.unless_default(|cx| P::health(live, cx))?,
        None => Some(Health::Ready),
    };
    let decision = match (desired, live) {
        (Some(desired), live) => P::decide(Change::new(desired, live), cx)?,
        (None, Some(live)) if live.annotation("trimtab.dev/on-remove") == Some("keep") => Action::Release.into(),
        (None, Some(live)) => P::remove(&live, cx)?,
        (None, None) => Decision::keep(),
    };
    let health = decision.health.clone().or(health);
    Ok((decision, health))
}
