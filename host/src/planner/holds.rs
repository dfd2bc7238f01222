//! Objects that a parent keeps alive. The engine takes a finalizer off once no inventory names its object.

use super::{Action, Finding, Plan, Write, context::Context, pass::Pass, record};
use crate::model::{ObjectRef, ReadError, inventory::Inventory, limits, names};
use crate::plugins::Verb;
use crate::sandbox::{Fault, wit};

impl Pass {
    pub async fn hold(
        &self,
        plan: &mut Plan,
        next: &mut Inventory,
        call: &Context,
        holds: Vec<wit::ObjectRef>,
    ) -> Result<(), Finding> {
        if holds.len() > limits::HOLDS {
            return Err(self
                .blame(&self.controller, &Fault::invalid(format!("it is over the limit of {} holds", limits::HOLDS))));
        }
        for asked in holds {
            let kind = asked.kind.clone();
            let target = match call.locate(asked).await {
                Err(ReadError::NotInstalled) => {
                    plan.findings
                        .push(Finding::waiting("HoldMissing", format!("the cluster does not have the kind {kind}")));
                    continue;
                }
                located => located?,
            };
            if !next.holds.contains(&target) {
                self.hold_one(plan, next, &target).await.map_err(|finding| finding.about(&target))?;
            }
        }
        Ok(())
    }

    async fn hold_one(&self, plan: &mut Plan, next: &mut Inventory, target: &ObjectRef) -> Result<(), Finding> {
        let (name, home) = (&self.controller.name, self.parent.reference.namespace());
        self.permit(&self.controller, Verb::Hold, target, home)?;
        if *target == self.parent.reference {
            return Err(self.blame(&self.controller, &Fault::invalid("it holds its own object")));
        }
        if !self.world().is_cluster_wide() && target.namespace() != home {
            let message = "a host with --namespace cannot see every holder of an object outside the holder's namespace";
            return Err(Finding::stalled("NotGranted", message));
        }
        let finalizer = names::hold_finalizer(name);
        let mut wait = |code: &str, message: &str| plan.findings.push(Finding::waiting(code, message).about(target));
        match self.world().get(target).await? {
            None => wait("HoldMissing", "it does not exist, so it cannot be held"),
            Some(held)
                if held.is_terminating()
                    && !(held.has_finalizer(&finalizer) && self.inventory.holds.contains(target)) =>
            {
                wait("HoldRefused", "it is being deleted, so it cannot be held");
            }
            Some(held) => {
                next.holds.insert(target.clone());
                let patch = record::finalizer_patch(&held, &finalizer, true, true);
                plan.writes
                    .extend(patch.map(|patch| Write::patch(Action::Hold, &held, patch, names::recorder(name), name)));
            }
        }
        Ok(())
    }
}
