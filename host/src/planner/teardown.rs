//! A parent that is being deleted: the controller's cleanup, then the children, then the finalizer.

use super::{Finding, Plan, calls::recheck, context::Context, pass::Pass, status};
use crate::model::{inventory::Inventory, names};
use crate::sandbox::wit::Teardown;
use std::{sync::Arc, time::Duration};

impl Pass {
    pub async fn tear_down(self: &Arc<Self>, plan: &mut Plan) -> Result<(), Finding> {
        if !self.parent.has_finalizer(&names::finalizer(&self.controller.name)) {
            let others = self.parent.meta.finalizers.join(", ");
            plan.is_finished = others.is_empty();
            return if plan.is_finished {
                Ok(())
            } else {
                Err(Finding::waiting("Terminating", format!("it waits for the finalizers {others}")))
            };
        }
        let mut next = self.inventory.clone();
        if let Err(finding) = self.clean_up(plan, &mut next).await {
            *plan = Plan { findings: vec![finding], owns_status: plan.owns_status, ..Plan::default() };
            next = self.inventory.clone();
        }
        if !next.finalize && next.children.is_empty() {
            (plan.is_finished, next) = (true, Inventory::default());
        }
        self.check_deadline(plan, next.deadline_ms);
        // The cache may not show yet that a child was orphaned.
        plan.needs_confirmation = !plan.writes.is_empty();
        if !plan.owns_status && plan.writes.is_empty() {
            next.blocked = status::summary(&plan.findings);
        }
        self.record(plan, &next, None)
    }

    async fn clean_up(self: &Arc<Self>, plan: &mut Plan, next: &mut Inventory) -> Result<(), Finding> {
        next.orphaning = next.orphaning || self.is_orphaning().await?;
        if next.finalize {
            let call = Context::for_controller(self);
            let answer =
                self.call(&call, "controller", |call| self.controller.guest.finalize(call, self.parent.json())).await?;
            let Teardown::Blocked(blocked) = answer else {
                // Stored before any child goes, or a cleanup Job would be wanted again as soon as it was removed.
                next.finalize = false;
                return Ok(());
            };
            plan.findings.push(self.waiting(&blocked.reason));
            plan.remaining = Some((blocked.remaining, blocked.breakdown.map(|text| self.redactor().scrub(&text))));
            plan.status = blocked.status.map(|status| self.status_fields(Some(status))).transpose()?;
            plan.recheck_within(recheck(blocked.recheck_after_ms));
            self.converge_waves(plan, next, &self.wanted(blocked.children).await?).await;
            return Ok(());
        }
        self.remove_last_wave(plan, next, self.inventory.children.keys().collect()).await;
        Ok(())
    }

    /// The garbage collector takes its `orphan` finalizer off when it is done, and then only the children show it.
    async fn is_orphaning(&self) -> Result<bool, Finding> {
        if self.parent.has_finalizer("orphan") {
            return Ok(true);
        }
        for (target, _) in self.inventory.children.iter().filter(|(_, entry)| !entry.detached) {
            if self
                .find_owned(target)
                .await
                .map_err(|finding| finding.about(target))?
                .is_some_and(|live| !self.owner.is_attached(&live))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A deadline only changes how the wait is reported.
    fn check_deadline(&self, plan: &mut Plan, deadline_ms: Option<u64>) {
        let Some((deadline, since)) = recheck(deadline_ms).zip(self.parent.meta.deletion_timestamp) else { return };
        let waited = Duration::try_from(self.now.duration_since(since)).unwrap_or_default();
        if waited < deadline {
            return plan.recheck_within(Some(deadline - waited));
        }
        for finding in plan.findings.iter_mut().filter(|finding| !finding.is_stalled) {
            finding.is_stalled = true;
            finding.reason.code = "DeletionDeadlineExceeded".into();
        }
    }
}
