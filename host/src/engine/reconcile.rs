//! One reconcile: plan and write until nothing is left to write, then report.

use super::controller::{Controller, Memory};
use super::queue::{Key, Requeue, backoff};
use super::{handovers::Posted, send::Sender, send::Sent, trials::Trials, world::LiveWorld};
use crate::cluster::{Event, Lane};
use crate::model::{Object, ObjectRef, names};
use crate::planner::{
    Cause, Channel, DriftMemo, Finding, Freshness, Notice, Phase, Plan, Planner, Withheld, World, status,
};
use crate::plugins::PluginSet;
use crate::tasks::{Slot, unless_panic};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Each wave takes a round or two. A parent that needs more goes to the back of the queue, and waits
/// there only if its later rounds got it no further.
const ROUNDS: usize = 12;
/// How often a plan is dropped because a watch broke while it was made.
const FRESH_STARTS: u32 = 3;
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// For a plan that could not be confirmed.
const CONFIRM_RETRY: Duration = Duration::from_secs(2);

pub struct Reconcile<'a> {
    controller: &'a Controller,
    key: &'a Key,
    memory: Memory,
    world: Arc<LiveWorld>,
    plugins: Arc<PluginSet>,
    planner: Planner,
    /// The generation of the parent at which it was last read from the API server, and others were waited for.
    confirmed: Option<Option<i64>>,
    /// When to write the status again, if that failed.
    status_retry: Option<Duration>,
    /// The fewest unfinished children that any round has had, and the first round that had so few.
    best: (usize, usize),
}

pub struct Ended {
    /// None once the parent is gone.
    pub memory: Option<Memory>,
    /// The versions of this reconcile's own writes, which need not wake it.
    pub versions_seen: Vec<u64>,
    pub again_after: Option<Duration>,
}

impl<'a> Reconcile<'a> {
    pub fn new(controller: &'a Controller, key: &'a Key, mut memory: Memory, worker: Slot) -> Self {
        let wake = Arc::new(Requeue { queue: controller.queue.clone(), key: key.clone() });
        let world = LiveWorld::new(&controller.host, key, wake, worker, &mut memory);
        let plugins = controller.host.plugins.borrow().clone();
        let drift_memo = DriftMemo::new(std::mem::take(&mut memory.in_order));
        let planner = Planner::remembering(world.clone(), plugins.clone(), drift_memo);
        Self {
            controller,
            key,
            memory,
            world,
            plugins,
            planner,
            confirmed: None,
            status_retry: None,
            best: (usize::MAX, 0),
        }
    }

    pub async fn run(mut self) -> Ended {
        self.world.backoff.lock().expire(Instant::now());
        let mut is_cut_short = false;
        let (plan, needs_retry) = match unless_panic(self.settle_and_try_candidates()).await {
            Some(plan) => {
                let is_unsettled = plan.as_ref().is_some_and(|plan| plan.writes().next().is_some());
                let has_failed = plan.iter().flat_map(Plan::findings).any(|finding| finding.needs_retry());
                is_cut_short = is_unsettled && self.best.1 > ROUNDS / 2;
                (plan, !is_cut_short && (is_unsettled || has_failed))
            }
            None => (unless_panic(self.report_panic()).await.flatten(), true),
        };
        let parent = self.parent();
        match plan.as_ref().map(|plan| &plan.gauges).filter(|gauges| !gauges.is_empty()) {
            Some(gauges) => self.controller.gauges.lock().insert(self.key.clone(), gauges.clone()),
            None => self.controller.gauges.lock().remove(self.key),
        };
        let finalizer = || names::finalizer(&self.controller.name);
        match plan.as_ref().zip(parent.as_ref()) {
            Some((plan, parent)) => {
                let is_blocked = parent.is_terminating() && parent.has_finalizer(&finalizer());
                self.controller.standings.lock().insert(self.key.clone(), (status::state(plan), is_blocked))
            }
            None => self.controller.standings.lock().remove(self.key),
        };
        let retry_after = needs_retry.then(|| backoff(self.memory.failures, LONGEST_RETRY));
        if let Some(pause) = retry_after {
            tracing::debug!(parent = %self.key, ?pause, "backing off");
        }
        self.memory.failures = if needs_retry { self.memory.failures.saturating_add(1) } else { 0 };
        self.memory.in_order = self.planner.drift_memo.take_in_order();
        let versions_seen = self.world.end(&mut self.memory);
        let at_once = is_cut_short.then_some(Duration::ZERO);
        let again_after = [at_once, retry_after, self.status_retry, plan.and_then(|plan| plan.recheck_after())];
        let again_after = again_after.into_iter().flatten().min();
        self.world.account.clear();
        Ended { memory: parent.map(|_| self.memory), versions_seen, again_after }
    }

    fn parent(&self) -> Option<Arc<Object>> {
        self.world.answer(self.key).unwrap_or_else(|| self.controller.parent(self.key))
    }

    fn sender(&self) -> Sender<'_> {
        Sender {
            controller: self.controller,
            key: self.key,
            world: &self.world,
            planner: &self.planner,
            is_slow: false.into(),
        }
    }

    async fn settle_and_try_candidates(&mut self) -> Option<Plan> {
        let (plan, parent) = (self.settle().await, self.parent());
        let trials = Trials {
            controller: &self.controller.name,
            plugins: &self.plugins,
            world: &self.world,
            planner: &self.planner,
        };
        self.world.planning(&self.controller.planners, trials.run(self.key, parent.as_ref().zip(plan.as_ref()))).await;
        plan
    }

    /// The last plan, unless the parent is gone or is none of this controller's business.
    async fn settle(&mut self) -> Option<Plan> {
        let mut round = 0;
        loop {
            let (parent, plan) = self.confirmed_plan().await?;
            self.controller.host.metrics.decided(&plan);
            round += 1;
            self.best = self.best.min((plan.unfinished, round));
            if plan.writes().next().is_some() && round <= ROUNDS {
                let sent = self.sender().carry_out(&plan, &parent).await;
                if matches!(sent, Sent::Done | Sent::Outdated) {
                    self.memory.parent = self.parent().map(|parent| parent.packed.clone());
                }
                if sent == Sent::Done {
                    self.record_events(&plan, &parent).await;
                }
                match sent {
                    Sent::Done if plan.phase == Phase::Finished => return None,
                    Sent::Outdated => {
                        self.world.forget();
                        self.confirmed = None;
                    }
                    _ => {}
                }
                continue;
            }
            self.record_events(&plan, &parent).await;
            if plan.findings().is_empty() {
                self.memory.parent = Some(parent.packed.clone());
                if plan.phase == Phase::Finished {
                    return None;
                }
            }
            if self.report(&plan, &parent).await != Sent::Conflict || round > ROUNDS {
                return Some(plan);
            }
        }
    }

    /// A plan that was made from reads as fresh as it calls for. None on a standby, which plans to keep its caches warm.
    async fn confirmed_plan(&mut self) -> Option<(Arc<Object>, Plan)> {
        // A watch that never stops breaking must not keep a parent from being served.
        let mut fresh_starts = 0..FRESH_STARTS;
        loop {
            // A plan that was made before the pause would be old by its end.
            self.world.aside(self.controller.host.cache.api.throttle.unpaused(Lane::Other)).await;
            // Before the read, since the watch may catch up while the plan is made.
            let (was_in_doubt, began) = (self.controller.is_in_doubt(), Instant::now());
            let parent = self.parent()?;
            self.world.reader.take_changed_inputs();
            let plan = self.plan(&parent).await;
            let has_broken = self.world.forget_if_broken();
            if has_broken && fresh_starts.next().is_some() {
                self.confirmed = None;
                continue;
            }
            let is_in_doubt = || was_in_doubt || has_broken || self.world.reader.is_in_doubt();
            let needed = match plan.freshness() {
                Freshness::Cached if plan.writes().count() > plan.prerequisites.len() && is_in_doubt() => {
                    Freshness::Inputs
                }
                needed => needed,
            };
            let is_confirmed = needed == Freshness::Cached
                || (needed <= self.world.freshness() && self.confirmed == Some(parent.meta.generation));
            self.post(&plan, &parent, is_confirmed);
            self.controller.queue.planned(self.key, parent.packed.version);
            if self.world.is_preview() {
                return None;
            }
            if is_confirmed {
                return Some((parent, plan));
            }
            let host = &self.controller.host;
            if plan.freshness() > Freshness::Cached
                && self.world.aside(host.outages.wait_out(host, began)).await
                && fresh_starts.next().is_some()
            {
                continue;
            }
            self.world.demand(needed);
            match self.world.refresh(&parent.reference, None).await {
                Ok(current) => {
                    let current = current?;
                    let kinds = plan.children().map(|child| child.target.kind.clone()).collect();
                    // The others may need the memory to be planned.
                    drop(plan);
                    self.world.account.clear();
                    self.world.aside(self.controller.wait_for_others(self.key, &current, &kinds)).await;
                    self.confirmed = Some(current.meta.generation);
                }
                Err(error) => {
                    let finding = Finding { recheck_after: Some(CONFIRM_RETRY), ..error.into() };
                    self.confirmed = None;
                    return Some((parent.clone(), self.planner.stopped(&self.controller.name, &parent, finding).await));
                }
            }
        }
    }

    async fn plan(&mut self, parent: &Arc<Object>) -> Plan {
        // So that a test can see what a panic does.
        debug_assert!(parent.annotation("test.trimtab.dev/panic").is_none(), "the parent asks for a panic");
        let name = &self.controller.name;
        if parent.annotation(&names::inventory(name)).is_some() {
            self.memory.parent = Some(parent.packed.clone());
        }
        let earlier = self.memory.parent.as_ref().filter(|earlier| !Arc::ptr_eq(earlier, &parent.packed));
        let earlier = earlier.map(|earlier| earlier.unpack());
        self.world.backoff.lock().parent_generation = parent.meta.generation;
        self.world.planning(&self.controller.planners, self.planner.plan(name, parent, earlier.as_deref())).await
    }

    /// Replaces this parent's notices. A new offer gives a child away, so it waits until the plan is confirmed.
    fn post(&mut self, plan: &Plan, parent: &Object, is_confirmed: bool) {
        if plan.notices.is_empty() && self.memory.posted.is_none() {
            return;
        }
        let posted = self.memory.posted.get_or_insert_with(|| Box::new(Posted::new(&self.controller.host.board)));
        let earlier: BTreeSet<_> = posted.notices().collect();
        // A failed read says nothing about what the parent wants, and nor does a pause or a missing source.
        let is_stopped = plan.wanted.is_empty() && !parent.is_terminating();
        let unread = plan.findings().into_iter().filter(|it| is_stopped || matches!(it.cause, Cause::Transient));
        let unread: Vec<_> = unread.map(|finding| finding.subject).collect();
        let is_unread = |child: &ObjectRef| unread.iter().any(|unread| unread.as_deref().is_none_or(|it| it == child));
        let stands = |notice: &&Notice| matches!(notice, Notice::Request(it) if is_unread(&it.child));
        let is_due =
            |notice: &&Notice| is_confirmed || matches!(notice, Notice::Request(_)) || earlier.contains(notice);
        let notices =
            plan.notices.iter().filter(is_due).chain(earlier.iter().copied().filter(stands)).cloned().collect();
        posted.replace(notices);
    }

    async fn record_events(&mut self, plan: &Plan, about: &Object) {
        for event in plan.events.iter().filter(|event| self.memory.events.admits(event, Instant::now())) {
            let (reason, plugin) = (event.reason.clone(), &self.controller.name);
            let event = Event { about, is_warning: event.is_warning, reason, plugin, is_once: true };
            self.controller.host.writer.event(event).await;
        }
    }

    async fn report(&mut self, plan: &Plan, parent: &Arc<Object>) -> Sent {
        let (name, now) = (&self.controller.name, self.world.now());
        let write = (plan.channel == Channel::Status).then(|| status::write(plan, name, parent, now)).flatten();
        if let Some(write) = &write {
            if self.world.withheld(write).is_none() && self.sender().send_counted(write, &[]).await == Sent::Conflict {
                return Sent::Conflict;
            }
            if let Some(Withheld::Paused(finding) | Withheld::Unauthorized(finding)) = self.world.withheld(write) {
                self.status_retry = finding.recheck_after;
                // The stored status may still say Ready, so the host's own conditions go without the controller's part.
                if plan.status.is_some() && finding.reason.code == "Rejected" {
                    let message =
                        format!("the API server refuses the status from plugin {name}: {}", finding.reason.message);
                    let stopped = self.planner.stopped(name, parent, Finding::invalid("StatusRejected", message)).await;
                    return Box::pin(self.report_regardless(&stopped, parent)).await;
                }
            }
        }
        self.announce(plan, parent, write.is_some()).await;
        Sent::Done
    }

    /// Though the last write of this status has failed.
    async fn report_regardless(&mut self, plan: &Plan, parent: &Arc<Object>) -> Sent {
        let write = status::write(plan, &self.controller.name, parent, self.world.now());
        if let Some(write) = &write
            && self.sender().send_counted(write, &[]).await == Sent::Conflict
        {
            return Sent::Conflict;
        }
        self.announce(plan, parent, write.is_some()).await;
        Sent::Done
    }

    async fn announce(&mut self, plan: &Plan, parent: &Object, has_new_status: bool) {
        let problem = status::notable(plan).map(Box::new);
        if std::mem::replace(&mut self.memory.reported, problem.clone()) != problem
            && let Some(reason) = problem
        {
            // A status that says so already means that an earlier host has sent the Event.
            self.sender().announce(plan, parent, *reason, has_new_status || plan.channel == Channel::Events).await;
        }
    }

    async fn report_panic(&mut self) -> Option<Plan> {
        tracing::error!(object = %self.key, plugin = self.controller.name, "the reconcile panicked, and will be retried");
        let message = "the host panicked over this object, and will try again; its log has the details";
        let (parent, finding) = (self.parent()?, Finding::new(Cause::Transient, "InternalError", message));
        let plan = self.planner.stopped(&self.controller.name, &parent, finding).await;
        if !self.world.is_preview() {
            self.report(&plan, &parent).await;
        }
        Some(plan)
    }
}
