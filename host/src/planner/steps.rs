//! The steps of a `prepare` decision.

use super::deletion::{self, Grounds};
use super::plan::{Outcome, Readiness};
use super::policy::{self, Decided};
use super::{Finding, intent, parent::Parent, wanted::parse_object};
use crate::model::{Action, Op, limits};
use crate::plugins::Verb;
use crate::sandbox::{Fault, contract::Step};
use serde_json::Value;

pub async fn prepare(parent: &Parent, decided: &Decided, steps: &[Step]) -> Result<Outcome, Finding> {
    let call = &decided.call;
    let blame = |fault: Fault| parent.calls.blame(&call.plugin, &fault);
    if steps.is_empty() || steps.len() > limits::STEPS {
        return Err(blame(Fault::invalid(format!("it has {} steps, and needs 1 to {}", steps.len(), limits::STEPS))));
    }
    let mut writes = Vec::new();
    for step in steps {
        let (target, verb, patch) = match step {
            Step::Patch(target, patch) => (target, Verb::Patch, Some(merge_patch(patch).map_err(blame)?)),
            Step::Evict(target) => (target, Verb::Evict, None),
            Step::Delete(target) => (target, Verb::Delete, None),
        };
        let target = call.locate(target.clone()).await?;
        let Some(read) = call.seen(&target) else {
            return Err(blame(Fault::invalid(format!("it has a step on {target}, which it did not read"))));
        };
        if target == parent.object.reference {
            return Err(blame(Fault::invalid("it has a step on the parent")));
        }
        let Some(patch) = patch else {
            let write =
                deletion::delete(parent, Grounds::Step { read: &read, verb, by: decided }, Some(decided)).await?;
            writes.extend((!read.is_terminating()).then_some(write));
            continue;
        };
        parent.permit(&call.plugin, verb, &target, call.home())?;
        if read.is_changed_by(&patch) {
            writes.push(parent.write(
                &call.subject.target,
                Some(decided),
                Action::Patch,
                Some(&read),
                Op::Patch(patch),
            ));
        }
    }
    let waiting = match policy::readiness(&parent.calls, &decided.health) {
        Readiness::Unready(finding) => finding,
        Readiness::Ready => Finding::waiting("Preparing", "it waits for its steps to take effect"),
    };
    Ok(Outcome::writing(parent.world(), writes, Outcome::Blocked(waiting)))
}

/// A plugin's merge patch. Identity, ownership, finalizers and status are not for plugins to change.
pub fn merge_patch(text: &str) -> Result<Value, Fault> {
    let patch = parse_object(text, "its patch")?;
    let forbidden = |field: &str| Err(Fault::invalid(format!("its patch sets {field}")));
    if let Some(field) = ["apiVersion", "kind", "status"].into_iter().find(|field| patch.get(field).is_some()) {
        return forbidden(field);
    }
    let Some(metadata) = patch.get("metadata") else { return Ok(patch) };
    let Some(metadata) = metadata.as_object() else { return forbidden("metadata") };
    for (field, map) in metadata {
        let Some(map) = map.as_object().filter(|_| field == "labels" || field == "annotations") else {
            return forbidden(&format!("metadata.{field}"));
        };
        if let Some(key) = map.keys().find(|key| intent::is_the_hosts(key)) {
            return forbidden(key);
        }
    }
    Ok(patch)
}
