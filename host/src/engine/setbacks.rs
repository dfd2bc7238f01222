//! Writes that should not be sent again just now: rejected ones, ones that changed nothing, and fights.

use super::queue::backoff;
use crate::cluster::ApiError;
use crate::model::{self, Object, ObjectRef, secrets::Redactor};
use crate::planner::{Action, Finding, Op, Write};
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// The same write this many times, each within `CALM` of the last, is a fight.
const FIGHT: u32 = 10;
const CALM: Duration = Duration::from_secs(20);
const LONGEST: Duration = Duration::from_secs(300);
/// For what may pass by itself, such as an outage, a missing permission or a PodDisruptionBudget.
const LONGEST_TRANSIENT: Duration = Duration::from_secs(15);

/// Boxed, since most parents have none.
#[derive(Default)]
pub struct Setbacks(Option<Box<ByTarget>>);

/// A parent's status is written apart from the rest of it.
type ByTarget = HashMap<(ObjectRef, bool), Setback>;

struct Setback {
    /// Which write it was. Any other is worth a try at once.
    fingerprint: u64,
    count: u32,
    until: Instant,
    cause: Cause,
}

enum Cause {
    Rejected(Finding),
    /// It left the object at this version.
    NoChange(u64),
    Repeated,
}

/// Why a write is held back.
pub enum Held {
    Needless,
    For(Duration, Finding),
}

impl Setbacks {
    pub fn check(&self, write: &Write, now: Instant) -> Option<Held> {
        let setback = self.0.as_ref()?.get(&key(write)).filter(|setback| setback.fingerprint == fingerprint(write))?;
        let finding = match &setback.cause {
            Cause::NoChange(version) => {
                return (write.before.as_ref()?.packed.version == *version).then_some(Held::Needless);
            }
            _ if setback.until <= now => return None,
            Cause::Rejected(finding) => finding.clone(),
            Cause::Repeated => {
                let rival = rival(write.before.as_deref());
                Finding::stalled(
                    "FieldConflict",
                    format!("{rival} keeps undoing the same write, so repairs are slowed down"),
                )
            }
        };
        Some(Held::For(setback.until - now, finding.about(&write.target)))
    }

    pub fn succeeded(&mut self, write: &Write, after: Option<&Object>, now: Instant) {
        let version = write.before.as_ref().map(|before| before.packed.version);
        if let Some(version) = version.filter(|version| after.is_some_and(|after| after.packed.version == *version)) {
            return self.set(write, Cause::NoChange(version), |_| now);
        }
        // A first create cannot be a repeat, and leaving those out keeps this empty for a settled parent.
        if write.is_repeatable {
            let pause =
                |count: u32| (count + 1).checked_sub(FIGHT).map_or(Duration::ZERO, |over| backoff(over + 5, LONGEST));
            self.set(write, Cause::Repeated, |count| now + pause(count));
        } else if let Some(setbacks) = &mut self.0 {
            setbacks.remove(&key(write));
        }
    }

    pub fn failed(&mut self, write: &Write, error: &ApiError, redactor: &Redactor, now: Instant) -> Finding {
        let message = match &write.op {
            // The server quotes values that it cannot take, and the redactor knows only those of some length.
            Op::Apply { .. } if write.target.kind.is("", "Secret") => {
                redactor.scrub(error.message.split(", got ").next().unwrap_or_default())
            }
            _ => redactor.scrub(&error.message),
        };
        // An unknown field or a duplicate key comes back as 500, though no retry will help.
        let is_malformed = error.code == 500 && error.message.contains("failed to create typed patch object");
        let (finding, first, longest) = match error.code {
            429 if write.action == Action::Evict => {
                (Finding::waiting("DisruptionBudget", message), 2, Duration::from_secs(5))
            }
            403 => (Finding::stalled("Forbidden", message + way_out(write)), 2, LONGEST_TRANSIENT),
            400 | 405 | 413 | 415 | 422 => (Finding::stalled("Rejected", message), 7, LONGEST),
            _ if is_malformed => (Finding::stalled("Rejected", message), 7, LONGEST),
            _ => (Finding::waiting("WriteFailed", message), 0, LONGEST_TRANSIENT),
        };
        self.set(write, Cause::Rejected(finding.clone()), |count| now + backoff(first + count, longest));
        finding
    }

    /// Drops what can no longer hold a write back.
    pub fn expire(&mut self, now: Instant) {
        self.0.take_if(|setbacks| {
            setbacks.retain(|_, setback| matches!(setback.cause, Cause::NoChange(_)) || now < setback.until + CALM);
            setbacks.is_empty()
        });
    }

    /// `until` is given how many times in a row this happened before.
    fn set(&mut self, write: &Write, cause: Cause, until: impl FnOnce(u32) -> Instant) {
        let (setbacks, fingerprint) = (self.0.get_or_insert_default(), fingerprint(write));
        let is_same = |earlier: &&Setback| {
            earlier.fingerprint == fingerprint
                && std::mem::discriminant(&earlier.cause) == std::mem::discriminant(&cause)
        };
        let count = setbacks.get(&key(write)).filter(is_same).map_or(0, |earlier| earlier.count + 1);
        setbacks.insert(key(write), Setback { fingerprint, count, until: until(count), cause });
    }
}

fn key(write: &Write) -> (ObjectRef, bool) {
    (write.target.clone(), write.action == Action::Status)
}

fn fingerprint(write: &Write) -> u64 {
    let (version, body) = match &write.op {
        // A status carries the time, so no two would be the same.
        _ if write.action == Action::Status => (write.before.as_ref().map(|before| before.packed.version), None),
        Op::Apply { object: body, .. } | Op::Patch(body) | Op::Recreate { replacement: body, .. } => (None, Some(body)),
        Op::Delete(_) | Op::Evict => (None, None),
    };
    model::fingerprint((&write.account, write.before.is_some(), std::mem::discriminant(&write.op), version, body))
}

fn rival(object: Option<&Object>) -> String {
    let others = object
        .into_iter()
        .flat_map(Object::managers)
        .filter(|manager| manager.subresource.as_deref() != Some("status"));
    let latest =
        others.filter(|manager| !manager.name.starts_with("trimtab")).max_by_key(|manager| manager.time.as_deref());
    latest.map_or_else(|| "another program".into(), |manager| format!("the field manager {}", manager.name))
}

fn way_out(write: &Write) -> &'static str {
    match (write.action, &write.account) {
        (Action::Delete | Action::Release, Some(_)) => {
            "; or name another account in spec.serviceAccountName, or delete the object by hand"
        }
        _ => "",
    }
}
