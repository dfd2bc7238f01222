//! Steps: a plugin's writes to objects that it has read, before a policy applies its child or beside a controller's children.
//!
//! Each goes through the rules that cover its object, and the first that one of them stops ends the list.

use super::outcome::Outcome;
use super::parent::Parent;
use super::removal::deletion;
use super::removal::deletion::Grounds;
use crate::apply::drift::predicted;
use crate::apply::intent;
use crate::evaluate::rules::Chain;
use crate::evaluate::{Context, Decided, Readiness, merge_patch, policy};
use crate::finding::{Cause, Finding};
use crate::model::{Action, Op, Write, limits, patch_between};
use crate::plugins::contract::{Decision, Step};
use crate::plugins::{Fault, Verb};
use crate::ports::Withheld;
use serde_json::{Value, json};

pub async fn prepare(parent: &Parent, decided: &Decided, steps: &[Step]) -> Result<Outcome, Finding> {
    if steps.is_empty() {
        let fault = Fault::invalid(format!("it has 0 steps, and needs 1 to {}", limits::STEPS));
        return Err(parent.calls.blame(&decided.call.plugin, &fault));
    }
    let (writes, halted) = writes(parent, &decided.call, Some(decided), steps).await?;
    let waiting = match policy::readiness(&parent.calls, &decided.health) {
        Readiness::Unready(finding) => finding,
        Readiness::Ready => Finding::waiting("Preparing", "it waits for its steps to take effect"),
    };
    // The finding is about the child, and names the step's object.
    let halted = halted.map(|it| Finding {
        recheck_after: it.recheck_after,
        ..Finding::new(it.cause.clone(), &it.reason.code, it.to_string())
    });
    Ok(Outcome::writing(parent.ports(), writes, halted.map_or(Outcome::Blocked(waiting), Outcome::from)))
}

/// A controller's steps up to the first that is not to be sent now, and why that one is not.
pub async fn of_controller(
    parent: &Parent,
    call: &Context,
    steps: &[Step],
) -> Result<(Vec<Write>, Option<Finding>), Finding> {
    let (mut sendable, (writes, halted)) = (Vec::new(), writes(parent, call, None, steps).await?);
    for write in writes {
        let write = Write { is_repeatable: true, ..write };
        match parent.ports().withheld(&write).map(Withheld::finding) {
            None => sendable.push(write),
            Some(None) => {}
            Some(Some(finding)) => return Ok((sendable, Some(finding.about(&write.target)))),
        }
    }
    Ok((sendable, halted))
}

/// Returns the writes that would change something, and what the rule said that ended them early. `decided` is None for
/// a controller.
async fn writes(
    parent: &Parent,
    call: &Context,
    decided: Option<&Decided>,
    steps: &[Step],
) -> Result<(Vec<Write>, Option<Finding>), Finding> {
    let blame = |fault: Fault| parent.calls.blame(&call.plugin, &fault);
    if steps.len() > limits::STEPS {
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
            return Err(blame(Fault::invalid(format!(
                "it has a step on {target}, which it did not read, or found absent"
            ))));
        };
        if verb == Verb::Evict && !target.kind.is("", "Pod") {
            return Err(blame(Fault::invalid(format!("it evicts {target}, and only a Pod can be evicted"))));
        }
        if target == parent.object.reference {
            return Err(blame(Fault::invalid("it has a step on the parent")));
        }
        // That would get past the child's rules and policy, and the next apply would undo it.
        if decided.is_none() && parent.inventory.children.contains_key(&target) && parent.owner.owns(&read) {
            return Err(blame(Fault::invalid(format!(
                "it has a step on its child {target}; change or drop that instead"
            ))));
        }
        let Some(patch) = patch else {
            let write = deletion::delete(parent, Grounds::Step { read: &read, verb, by: call }, decided).await?;
            writes.extend((!read.is_terminating()).then_some(write));
            continue;
        };
        parent.permit(&call.plugin, verb, &target, call.home())?;
        if target.kind.is("", "Secret") {
            let mut secret = patch.clone();
            json_patch::merge(&mut secret, &json!({"kind": "Secret", "metadata": {}}));
            parent.calls.redactor.learn(&secret.to_string());
        }
        if read.is_changed_by(&patch) {
            let write = parent.write(&call.subject.target, decided, Action::Patch, Some(&read), Op::Patch(patch));
            writes.push(Write { review: None, ..write });
        }
    }
    let mut passed = Vec::new();
    for write in writes {
        let target = write.target.clone();
        match review(parent, write).await {
            Ok(write) => passed.extend(write),
            Err(finding) => return Ok((passed, Some(finding.about(&target)))),
        }
    }
    Ok((passed, None))
}

/// Asks the rules about a plugin's patch, delete or eviction. Returns it as they amend it, unless that changes nothing.
pub async fn review(parent: &Parent, mut write: Write) -> Result<Option<Write>, Finding> {
    let (calls, target) = (&parent.calls, &write.target);
    let manifest = |mut object: Value| {
        let normalised = intent::normalise(&mut object, target, target.kind.looks_built_in());
        normalised.map(|()| object).map_err(|error| Finding::invalid("Rejected", error))
    };
    let desired = (!write.op.deletes()).then(|| manifest(predicted(&write))).transpose()?.map(|it| it.to_string());
    let mut chain = Chain::default();
    let halt = chain.run(calls, &parent.subject(target, write.before.as_ref()), desired.as_deref()).await;
    chain.report_warnings(calls, target);
    if let Some(halt) = halt? {
        let finding = match &halt.decision {
            Decision::Wait(reason) => calls.finding(Cause::Waiting, reason),
            Decision::Refuse(reason) => calls.finding(Cause::Invalid, reason),
            _ => Finding::invalid("Kept", format!("rule {}: it is to be kept", halt.call.plugin.name)),
        };
        return Err(Finding { recheck_after: chain.notes.last().and_then(|note| note.recheck_after), ..finding });
    }
    if let (Some(amended), Op::Patch(patch)) = (&chain.amended, &write.op) {
        let review = chain.review(calls, &write.target.kind, &patch.to_string());
        let mut patch =
            patch_between(&manifest(write.before_value())?, serde_json::from_str(amended).unwrap_or_default());
        // The rules did not see the host's own finalizers, and a patch replaces the whole list.
        patch.get_mut("metadata").and_then(Value::as_object_mut).map(|metadata| metadata.remove("finalizers"));
        if !write.before.as_ref().is_some_and(|live| live.is_changed_by(&patch)) {
            return Ok(None);
        }
        (write.op, write.review) = (Op::Patch(patch), review);
    }
    Ok(Some(write))
}
