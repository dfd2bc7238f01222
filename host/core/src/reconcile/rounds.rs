//! One reconcile: plan and write until nothing is left to write, then report.

use super::freshness::{Trust, Verifier, View};
use super::handovers::Posted;
use super::history::ParentHistory;
use super::parent_state::{Basis, ParentState};
use super::parents::Parents;
use super::queue::{Key, Requeue};
use super::send::{Sender, Sent};
use super::shared::Shared;
use super::worker::WorkerShare;
use crate::cache::Reader;
use crate::finding::{Cause, Finding};
use crate::handover::Notice;
use crate::model::{Carried, Object, ObjectRef, Remembered, names};
use crate::plan::{Channel, DriftMemo, Lifecycle, Plan, Planner, status};
use crate::plugins::contract::Gauge;
use crate::ports::{Event, History, Lane, Mode, Ports, Withheld, Worker};
use crate::tasks::{Shares, Slot, backoff, unless_panic};
use crate::trials;
use std::collections::BTreeSet;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

/// Each wave takes a round or two. A parent that needs more goes to the back of the queue, and waits
/// there only if its later rounds got it no further.
const ROUNDS: usize = 12;

const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// For a plan that could not be confirmed.
const CONFIRM_RETRY: Duration = Duration::from_secs(2);

pub struct Reconcile<'a> {
    shared: &'a Shared,
    parents: &'a Parents,
    planners: &'a Arc<Shares>,
    key: &'a Key,
    state: ParentState,
    view: Arc<View>,
    history: Arc<ParentHistory>,
    worker: Arc<WorkerShare>,
    verifier: Verifier<'a>,
    planner: Planner,
    /// The term of leadership in which it began. None on a standby.
    term: Option<u64>,
    /// When to write the status again, if that failed.
    status_retry: Option<Duration>,
    /// The fewest unfinished children that any round has had, and the first round that had so few.
    best: (usize, usize),
}

/// What a reconcile leaves behind.
pub struct Ended {
    /// None once the parent is gone.
    pub state: Option<ParentState>,
    /// How the parent is doing, and whether it is deleted and kept by this controller's finalizer.
    pub standing: Option<(status::State, bool)>,
    pub gauges: Vec<Gauge>,
    /// The versions of this reconcile's own writes, which need not wake it.
    pub versions_seen: Vec<u64>,
    pub again_after: Option<Duration>,
}

impl<'a> Reconcile<'a> {
    pub fn new(
        shared: &'a Arc<Shared>,
        parents: &'a Parents,
        planners: &'a Arc<Shares>,
        key: &'a Key,
        mut state: ParentState,
        worker: Slot,
    ) -> Self {
        let env = &shared.env;
        let wake = Arc::new(Requeue { queue: parents.queue.clone(), key: key.clone() });
        let view = View::new(Reader::new(env.cache.clone(), wake), Carried::new(take(&mut state.marks)));
        let (backoff, dropped) = (take(&mut state.backoff).into(), take(&mut state.dropped).into());
        let history = Arc::new(ParentHistory {
            shared: shared.clone(),
            parent: key.clone(),
            view: view.clone(),
            backoff,
            dropped,
        });
        let worker = WorkerShare::new(worker, env.budget.account());
        // Settled at the start, so that a plan made with seeded randomness is never carried out.
        let term = env.term();
        let mode = if term.is_some() { Mode::Live } else { Mode::Standby };
        let ports = Ports {
            mode,
            server: env.cache.server.clone(),
            reads: view.clone(),
            clock: env.clock.clone(),
            http: env.http.clone().filter(|_| mode == Mode::Live),
            history: Some(history.clone()),
            worker: Some(worker.clone()),
            metrics: Some(env.metrics.clone()),
            is_cluster_wide: env.cache.namespaces.is_empty(),
        };
        let remembered = state.remembered.take().unwrap_or_else(|| Remembered::new(&env.retention).into());
        let drift_memo = DriftMemo::new(take(&mut state.in_order)).into();
        let planner = Planner { drift_memo, ..Planner::remembering(ports, env.registry.current(), remembered) };
        let verifier = Verifier::new(shared, parents, key, view.clone(), worker.clone());
        Self {
            shared,
            parents,
            planners,
            key,
            state,
            view,
            history,
            worker,
            verifier,
            planner,
            term,
            status_retry: None,
            best: (usize::MAX, 0),
        }
    }

    pub async fn run(mut self) -> Ended {
        self.history.backoff.lock().expire(Instant::now());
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
        let (parent, finalizer) = (self.parent(), names::finalizer(&self.parents.controller));
        // The cache's own copy takes no more memory, as an earlier version or the answer to a write would.
        let cached = self.parents.get(self.key).zip(parent.as_ref());
        if let Some((cached, _)) = cached.filter(|(cached, parent)| cached.json() == parent.json()) {
            self.note_inventory(&cached);
        }
        let standing = plan
            .as_ref()
            .zip(parent.as_ref())
            .map(|(plan, parent)| (status::state(plan), parent.is_terminating() && parent.has_finalizer(&finalizer)));
        let retry_after = needs_retry.then(|| backoff(self.state.failures, LONGEST_RETRY));
        if let Some(pause) = retry_after {
            tracing::debug!(parent = %self.key, ?pause, "backing off");
        }
        let at_once = is_cut_short.then_some(Duration::ZERO);
        let again_after = [at_once, retry_after, self.status_retry, plan.as_ref().and_then(Plan::recheck_after)];
        let Planner { calls, plugins, .. } = &self.planner;
        let basis = self.term.zip(calls.kinds_served()).filter(|_| !needs_retry);
        let state = ParentState {
            basis: basis.map(|(term, kinds)| Basis { plugins: plugins.clone(), kinds: kinds.into(), term }),
            remembered: Some(calls.remembered.clone()).filter(|it| it.is_worth_keeping()),
            failures: if needs_retry { self.state.failures.saturating_add(1) } else { 0 },
            in_order: self.planner.drift_memo.take_in_order(),
            marks: self.view.marks.take(),
            backoff: take(&mut self.history.backoff.lock()),
            dropped: take(&mut self.history.dropped.lock()),
            _subscriptions: self.view.reader.take_subscriptions(),
            ..self.state
        };
        let (gauges, versions_seen) = (plan.map(|plan| plan.gauges), take(&mut *self.view.versions_made.lock()));
        self.worker.memory().clear();
        let again_after = again_after.into_iter().flatten().min();
        Ended { state: parent.map(|_| state), standing, gauges: gauges.unwrap_or_default(), versions_seen, again_after }
    }

    fn parent(&self) -> Option<Arc<Object>> {
        self.view.answer(self.key).unwrap_or_else(|| self.parents.get(self.key))
    }

    fn is_standby(&self) -> bool {
        self.planner.ports().mode == Mode::Standby
    }

    fn sender(&self) -> Sender<'_> {
        let Self { shared, parents, key, view, history, worker, planner, .. } = self;
        let (is_slow, parent_write_time) = Default::default();
        Sender { shared, parents, key, view, history, worker, planner, is_slow, parent_write_time }
    }

    async fn settle_and_try_candidates(&mut self) -> Option<Plan> {
        let (plan, parent) = (self.settle().await, self.parent());
        let planned = parent.as_ref().zip(plan.as_ref());
        self.worker
            .planning(
                self.planners,
                trials::after_reconcile(&self.planner, &self.parents.controller, self.key, planned),
            )
            .await;
        plan
    }

    /// Runs the rounds. Returns the last plan, unless the parent is gone or is none of this controller's business.
    async fn settle(&mut self) -> Option<Plan> {
        let mut round = 0;
        loop {
            let (parent, plan) = self.trusted_plan().await?;
            for child in plan.children() {
                let decision = child.policy.as_ref().and_then(|policy| policy.decision);
                decision.inspect(|decision| self.shared.env.metrics.decided(&child.target.kind.name, decision));
            }
            round += 1;
            self.best = self.best.min((plan.unfinished, round));
            if plan.writes().next().is_some() && round <= ROUNDS {
                let sent = self.sender().carry_out(&plan, &parent, self.verifier.expiry(&plan, &parent)).await;
                if matches!(sent, Sent::Done | Sent::Outdated) {
                    self.state.parent = self.parent().map(|parent| parent.packed.clone());
                }
                if sent == Sent::Done {
                    self.record_events(&plan, &parent).await;
                }
                match sent {
                    Sent::Done if plan.lifecycle == Lifecycle::Finished => return None,
                    Sent::Outdated => self.verifier.start_over(),
                    _ => {}
                }
                continue;
            }
            self.record_events(&plan, &parent).await;
            if plan.findings().is_empty() {
                self.state.parent = Some(parent.packed.clone());
                if plan.lifecycle == Lifecycle::Finished {
                    return None;
                }
            }
            if self.report(&plan, &parent).await != Sent::Conflict || round > ROUNDS {
                return Some(plan);
            }
        }
    }

    /// Plans until `freshness` trusts a plan. Returns None on a standby, which plans only to keep its watches running.
    async fn trusted_plan(&mut self) -> Option<(Arc<Object>, Plan)> {
        self.verifier.begin_round();
        loop {
            // A plan that was made before the pause would be old by its end.
            while let Some(left) = self.shared.env.writes.pause_left(Lane::Other) {
                self.worker.aside(tokio::time::sleep(left)).await;
            }
            self.planner.use_plugins(self.verifier.begin_plan());
            let parent = self.parent()?;
            let plan = self.plan(&parent).await;
            let trust = self.verifier.judge(&plan, &parent);
            if trust == Trust::Void {
                continue;
            }
            self.post(&plan, &parent, trust == Trust::Fresh);
            self.parents.queue.planned(self.key, parent.packed.version);
            if self.is_standby() {
                return None;
            }
            if let Trust::Needs(needed) = trust {
                // What cannot be undone rests on no remembered answer.
                self.planner.calls.remembered.turn_off();
                let Err(error) = self.verifier.confirm(plan, needed).await else { continue };
                let finding = Finding { recheck_after: Some(CONFIRM_RETRY), ..error.into() };
                return Some((parent.clone(), self.planner.stopped(&self.parents.controller, &parent, finding).await));
            } else if self.verifier.has_all_plugins(&plan).await {
                return Some((parent, plan));
            }
        }
    }

    /// Keeps this version of the parent if it has an inventory, for when `kubectl replace` drops that.
    fn note_inventory(&mut self, parent: &Object) {
        if parent.annotation(&names::inventory(&self.parents.controller)).is_some() {
            self.state.parent = Some(parent.packed.clone());
        }
    }

    async fn plan(&mut self, parent: &Arc<Object>) -> Plan {
        let name = &self.parents.controller;
        self.note_inventory(parent);
        let earlier = self.state.parent.as_ref().filter(|earlier| !Arc::ptr_eq(earlier, &parent.packed));
        let earlier = earlier.map(|earlier| earlier.unpack());
        self.history.backoff.lock().parent_generation = parent.meta.generation;
        self.history.dropped.lock().begin_plan();
        self.worker.planning(self.planners, self.planner.plan(name, parent, earlier.as_deref())).await
    }

    /// Replaces this parent's notices. A new offer gives a child away, so it waits until the plan is confirmed.
    fn post(&mut self, plan: &Plan, parent: &Object, is_confirmed: bool) {
        if plan.notices.is_empty() && self.state.posted.is_none() {
            return;
        }
        let posted = self.state.posted.get_or_insert_with(|| Box::new(Posted::new(&self.shared.board)));
        let earlier: BTreeSet<_> = posted.notices().collect();
        // A failed read says nothing about what the parent wants, and nor does a pause or a missing source.
        let is_stopped = plan.wanted.is_empty() && !parent.is_terminating();
        let unread = plan.findings().into_iter().filter(|it| is_stopped || matches!(it.cause, Cause::Transient));
        let unread: Vec<_> = unread.map(|finding| finding.subject).collect();
        let is_unread = |child: &ObjectRef| unread.iter().any(|unread| unread.as_deref().is_none_or(|it| it == child));
        // Nor does a round that only protects its children.
        let is_interim = is_stopped && plan.writes().next().is_some();
        let stands = |notice: &&Notice| matches!(notice, Notice::Request(it) if is_interim || is_unread(&it.child));
        let is_due =
            |notice: &&Notice| is_confirmed || matches!(notice, Notice::Request(_)) || earlier.contains(notice);
        let notices =
            plan.notices.iter().filter(is_due).chain(earlier.iter().copied().filter(stands)).cloned().collect();
        posted.replace(notices);
    }

    async fn record_events(&mut self, plan: &Plan, about: &Object) {
        let warnings =
            plan.warnings.iter().map(|reason| crate::plan::OwnEvent { reason: reason.clone(), is_warning: true });
        let events = Vec::from_iter(plan.events.iter().cloned().chain(warnings));
        for event in events.iter().filter(|event| self.state.events.admits(event, Instant::now())) {
            let (reason, plugin) = (event.reason.clone(), &self.parents.controller);
            let event = Event { about, is_warning: event.is_warning, reason, plugin, is_once: true };
            self.shared.env.writes.event(event).await;
        }
    }

    /// Writes the status, and says what is wrong in the log and in an Event.
    async fn report(&mut self, plan: &Plan, parent: &Arc<Object>) -> Sent {
        let (name, now) = (&self.parents.controller, self.shared.env.clock.now());
        let write = (plan.channel == Channel::Status).then(|| status::write(plan, name, parent, now)).flatten();
        if let Some(write) = &write {
            if self.history.withheld(write).is_none() && self.sender().send_counted(write, &[]).await == Sent::Conflict
            {
                return Sent::Conflict;
            }
            let withheld = self.history.withheld(write);
            if let Some(finding) = withheld.clone().and_then(Withheld::finding) {
                self.status_retry = finding.recheck_after;
            }
            // The stored status may still say Ready, so the host's own conditions go without the controller's part.
            if let (Some(Withheld::Invalid(finding)), Some(_)) = (withheld, &plan.status) {
                let message =
                    format!("the API server refuses the status from plugin {name}: {}", finding.reason.message);
                let stopped = self.planner.stopped(name, parent, Finding::invalid("StatusRejected", message)).await;
                return Box::pin(self.report_ignoring_backoff(&stopped, parent)).await;
            }
        }
        self.announce(plan, parent, write.is_some()).await;
        Sent::Done
    }

    /// Writes the status, ignoring the backoff from the last failure.
    async fn report_ignoring_backoff(&mut self, plan: &Plan, parent: &Arc<Object>) -> Sent {
        let write = status::write(plan, &self.parents.controller, parent, self.shared.env.clock.now());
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
        if std::mem::replace(&mut self.state.reported, problem.clone()) != problem
            && let Some(reason) = problem
        {
            // A status that says so already means that an earlier host has sent the Event.
            self.sender().announce(plan, parent, *reason, has_new_status || plan.channel == Channel::Events).await;
        }
    }

    async fn report_panic(&mut self) -> Option<Plan> {
        tracing::error!(object = %self.key, plugin = self.parents.controller, "the reconcile panicked, and will be retried");
        let message = "the host panicked over this object, and will try again; its log has the details";
        let (parent, finding) = (self.parent()?, Finding::new(Cause::Transient, "InternalError", message));
        let plan = self.planner.stopped(&self.parents.controller, &parent, finding).await;
        if !self.is_standby() {
            self.report(&plan, &parent).await;
        }
        Some(plan)
    }
}
