//! Brings the wanted children in line, a wave at a time.

use super::child;
use super::child::Child;
use super::wanted::Wanted;
use crate::evaluate::Readiness;
use crate::finding::Finding;
use crate::handover::Notice;
use crate::model::inventory::Entry;
use crate::model::{Action, ObjectRef, Op, Write, limits};
use crate::plan::outcome::{ChildPlan, Freshness, Outcome, Role};
use crate::plan::ownership::lookahead;
use crate::plan::parent::Parent;
use std::sync::Arc;

#[derive(Default)]
pub struct Converged {
    /// One for each wanted child, in the same order.
    pub plans: Vec<ChildPlan>,
    /// For the next inventory.
    pub entries: Vec<(ObjectRef, Entry)>,
    pub requests: Vec<Notice>,
    pub freshness: Freshness,
}

impl Converged {
    pub fn unfinished(&self) -> usize {
        self.plans.iter().filter(|plan| !opens_next_wave(&plan.outcome)).count()
    }
}

pub async fn converge(parent: &Parent, wanted: &[Arc<Wanted>]) -> Converged {
    let (mut converged, mut unready_wave) = (Converged::default(), None);
    let mut weight_of_writes = 0;
    lookahead::side_by_side(parent, wanted, |child| read_ahead(parent, child)).await;
    for child in wanted {
        let (mut plan, Child { stored, mut entry, request, is_attaching, .. }) = child::converge(parent, child).await;
        if let Some(wave) = unready_wave.filter(|wave| *wave < child.wave)
            && plan.writes().iter().any(is_part_of_rollout)
        {
            plan.defer(Finding::waiting("WaitingForWave", format!("it waits for wave {wave}")));
            entry.memo = stored.and_then(|stored| stored.memo.clone());
        }
        if !parent.ports().mode.shows_later_writes() {
            // Only a preview shows the writes that wait, and they are what takes the memory.
            if !plan.writes().is_empty() && weight_of_writes > limits::ROUND_MEMORY {
                plan.defer(Finding::waiting("Pending", "it is written in the next round"));
                entry.memo = stored.and_then(|stored| stored.memo.clone());
            }
            weight_of_writes += if plan.writes().is_empty() { 0 } else { child.weight };
            plan.forget_later_writes();
        }
        if plan.role == Role::Child && !opens_next_wave(&plan.outcome) {
            unready_wave.get_or_insert(child.wave);
        }
        if child.is_located && (child.json.is_ok() || stored.is_some()) {
            converged.entries.push((child.target.clone(), entry));
        }
        if is_attaching && !plan.writes().is_empty() {
            converged.freshness = Freshness::Inputs;
        }
        converged.requests.extend(request.map(Notice::Request));
        converged.plans.push(plan);
    }
    converged
}

fn opens_next_wave(outcome: &Outcome) -> bool {
    match outcome {
        Outcome::Applied(Readiness::Ready) => true,
        Outcome::Applied(Readiness::Unready(_))
        | Outcome::Writing(_)
        | Outcome::Deferred(..)
        | Outcome::Blocked(_)
        | Outcome::Failed(_) => false,
    }
}

/// Putting back what was already applied cannot run ahead of a rollout, and nor can marking an object.
fn is_part_of_rollout(write: &Write) -> bool {
    !matches!((write.action, &write.op), (Action::Repair, _) | (Action::Adopt, Op::Patch(_)))
}

/// Asks the API server about a child that the cache lacks, if planning it will have to.
async fn read_ahead(parent: &Parent, child: &Wanted) {
    let (reads, target) = (parent.reads(), &child.target);
    let may_exist = child.adopt || parent.inventory.children.contains_key(target);
    if may_exist
        && child.json.is_ok()
        && parent.may_manage(target).is_ok()
        && matches!(reads.child(target).await, Ok(None))
    {
        reads.confirm(target, parent.authority.account()).await.ok();
    }
}
