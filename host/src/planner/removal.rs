//! Children that are no longer wanted, because the plan dropped them or the parent is going.

use super::{Action, Finding, Found, Op, Plan, Verdict, pass::Pass};
use crate::model::{Kind, Object, ObjectRef, ReadError, inventory::Inventory, names};
use crate::plugins::Verb;
use crate::sandbox::{Fault, wit::Decision};
use std::cmp::Reverse;
use std::sync::Arc;

impl Pass {
    /// Removes the highest wave that still exists, and takes what is gone out of the inventory.
    pub async fn remove_last_wave(
        self: &Arc<Self>,
        plan: &mut Plan,
        next: &mut Inventory,
        mut targets: Vec<&ObjectRef>,
    ) {
        let wave = |target: &ObjectRef| self.inventory.children[target].wave;
        targets.sort_by_key(|target| Reverse(wave(target)));
        let mut busy_wave = None;
        for target in targets {
            if busy_wave.is_some_and(|busy| busy > wave(target)) {
                break;
            }
            let mut verdict = Verdict::new(target);
            match self.remove(&mut verdict, next).await {
                Ok(true) => {
                    next.children.remove(target);
                    continue;
                }
                Ok(false) => {}
                Err(finding) => {
                    verdict.writes.clear();
                    verdict.finding = Some(finding);
                }
            }
            busy_wave = Some(wave(target));
            plan.add(verdict);
        }
    }

    /// True once the child is no concern of this parent's.
    async fn remove(self: &Arc<Self>, verdict: &mut Verdict, next: &mut Inventory) -> Result<bool, Finding> {
        let target = verdict.target.clone();
        let Some(live) = self.find_owned(&target).await? else { return Ok(true) };
        let is_kept = next.orphaning || live.annotation(names::ON_REMOVE) == Some("keep");
        if self.is_left_to_kubernetes(&target).await {
            return Ok(true);
        }
        if live.is_terminating() {
            let message = match live.meta.finalizers.join(", ") {
                finalizers if finalizers.is_empty() => "it is being deleted".into(),
                finalizers => format!("it is being deleted, and waits for the finalizers {finalizers}"),
            };
            return Err(Finding::waiting("Terminating", message));
        }
        self.permit(&self.controller, Verb::Manage, &target, self.parent.reference.namespace())?;
        let release = |verdict: &mut Verdict| {
            self.push(verdict, Action::Release, Some(&live), Op::Patch(self.owner.releasing(&live)))
        };
        if is_kept {
            release(verdict);
            return Ok(false);
        }
        let decided = self.decide(verdict, None, Some(&live)).await?;
        match &decided.decision {
            Decision::Delete(propagation) => self.push(verdict, Action::Delete, Some(&live), Op::Delete(*propagation)),
            Decision::Release | Decision::Keep => release(verdict),
            Decision::Prepare(steps) => self.prepare(verdict, &decided.call, steps).await?,
            Decision::Wait(reason) => verdict.finding = Some(self.waiting(reason)),
            Decision::Refuse(reason) => verdict.finding = Some(self.refusal(reason)),
            Decision::Apply(_) | Decision::Recreate(_) => {
                return Err(
                    self.blame(&decided.call.plugin, &Fault::invalid("it cannot apply a child that is not wanted"))
                );
            }
        }
        next.children.entry(target).and_modify(|entry| entry.memo = decided.memo);
        Ok(false)
    }

    /// None only on the API server's word, since a child that leaves the inventory is never looked for again.
    pub async fn find_owned(&self, target: &ObjectRef) -> Result<Option<Arc<Object>>, Finding> {
        let found = match self.find(target).await {
            Err(ReadError::ServedAs(api_version)) => {
                self.find(&ObjectRef { kind: Kind::new(&api_version, &target.kind.name), ..target.clone() }).await
            }
            found => found,
        };
        match found {
            Err(ReadError::NotInstalled) => Ok(None),
            // The host could not have created what it may not even see.
            Err(ReadError::Denied(_)) if self.authority.check(target).is_err() => Ok(None),
            found => Ok(found?.filter(|live| self.owner.owns(live))),
        }
    }

    async fn find(&self, target: &ObjectRef) -> Found {
        match self.world().child(target).await {
            Ok(None) | Err(ReadError::NotInstalled) => self.world().confirm(target, None).await,
            found => found,
        }
    }

    /// A terminating namespace takes its objects with it, and takes the account's right to delete them first.
    async fn is_left_to_kubernetes(&self, target: &ObjectRef) -> bool {
        let Some(namespace) = target.namespace().filter(|_| self.parent.is_terminating()) else { return false };
        let namespace = self.world().confirm(&Kind::new("v1", "Namespace").named(None, namespace), None).await;
        namespace.ok().flatten().is_some_and(|namespace| namespace.is_terminating())
    }
}
