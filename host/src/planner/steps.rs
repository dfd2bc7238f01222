//! The steps of a `prepare` decision.

use super::plan::changes_nothing;
use super::{Action, Finding, Op, Verdict, context::Context, intent, pass::Pass, wanted::parse_object};
use crate::model::limits;
use crate::plugins::Verb;
use crate::sandbox::{Fault, wit, wit::Step};
use serde_json::Value;

impl Pass {
    pub async fn prepare(&self, verdict: &mut Verdict, call: &Context, steps: &[Step]) -> Result<(), Finding> {
        let policy = &call.plugin;
        let blame = |fault: Fault| self.blame(policy, &fault);
        if steps.is_empty() || steps.len() > limits::STEPS {
            return Err(blame(Fault::invalid(format!(
                "it has {} steps, and needs 1 to {}",
                steps.len(),
                limits::STEPS
            ))));
        }
        for step in steps {
            let (target, verb, action, op) = match step {
                Step::Patch(patch) => {
                    (&patch.target, Verb::Patch, Action::Patch, Op::Patch(merge_patch(&patch.merge).map_err(blame)?))
                }
                Step::Evict(target) => (target, Verb::Evict, Action::Evict, Op::Evict),
                Step::Delete(target) => {
                    (target, Verb::Delete, Action::Delete, Op::Delete(wit::Propagation::Background))
                }
            };
            let target = call.locate(target.clone()).await?;
            let Some(seen) = call.seen(&target) else {
                return Err(blame(Fault::invalid(format!("it has a step on {target}, which it did not read"))));
            };
            if target == self.parent.reference {
                return Err(blame(Fault::invalid("it has a step on the parent")));
            }
            // That would be a recreate without the dry run, and past the child's own annotations.
            if target == call.subject && verb != Verb::Patch {
                return Err(blame(Fault::invalid("it has a step that removes the child itself")));
            }
            self.permit(policy, verb, &target, call.subject.namespace())?;
            let is_done = match &op {
                Op::Patch(patch) => changes_nothing(patch, &seen),
                _ => seen.is_terminating(),
            };
            if !is_done {
                self.push(verdict, action, Some(&seen), op);
            }
        }
        verdict.finding.get_or_insert_with(|| Finding::waiting("Preparing", "it waits for its steps to take effect"));
        Ok(())
    }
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
