//! One reconcile: plan and write until nothing is left to write, then report.

use super::controller::{Controller, Memory};
use super::queue::{Key, Requeue, backoff};
use super::{setbacks::Held, trials::Trials, world::LiveWorld};
use crate::cluster::Event;
use crate::model::{Object, Reason, diff::Diff, names};
use crate::planner::{Action, Finding, Op, Plan, Planner, Recall, World, Write, status};
use crate::plugins::Lineup;
use futures::future::OptionFuture;
use serde_json::Value;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::OwnedSemaphorePermit;
use tracing::{info, warn};

/// Each wave takes a round or two. A parent that needs more goes to the back of the queue.
const ROUNDS: usize = 12;
const LONGEST_RETRY: Duration = Duration::from_secs(60);

pub struct Reconcile<'a> {
    controller: &'a Controller,
    key: &'a Key,
    memory: Memory,
    world: Arc<LiveWorld>,
    lineup: Arc<Lineup>,
    planner: Arc<Planner>,
    versions_seen: Vec<u64>,
}

pub struct Ended {
    /// None once the parent is gone.
    pub memory: Option<Memory>,
    /// The versions of this reconcile's own writes, which need not wake it.
    pub versions_seen: Vec<u64>,
    pub again_after: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sent {
    Done,
    /// The object was not as the decision saw it.
    Conflict,
    Failed,
}

impl<'a> Reconcile<'a> {
    pub fn new(controller: &'a Controller, key: &'a Key, mut memory: Memory, worker: OwnedSemaphorePermit) -> Self {
        let wake = Arc::new(Requeue { queue: controller.queue.clone(), key: key.clone() });
        let world = LiveWorld::new(&controller.host, wake, worker, std::mem::take(&mut memory.marks));
        let lineup = controller.host.lineup.borrow().clone();
        let recall = Recall::new(std::mem::take(&mut memory.in_order));
        let planner = Planner::recalling(world.clone(), lineup.clone(), recall);
        Self { controller, key, memory, world, lineup, planner, versions_seen: Vec::new() }
    }

    pub async fn run(mut self) -> Ended {
        self.memory.setbacks.expire(Instant::now());
        let (plan, parent) = (self.settle().await, self.parent());
        let trials = Trials { controller: &self.controller.name, lineup: &self.lineup, world: &self.world };
        self.world.planning(&self.controller.planners, trials.run(self.key, parent.as_ref().zip(plan.as_ref()))).await;

        let needs_retry = plan.as_ref().is_some_and(|plan| plan.findings.iter().any(|finding| finding.retry));
        let finalizer = || names::finalizer(&self.controller.name);
        self.memory.is_blocked = plan.is_some()
            && parent.as_ref().is_some_and(|parent| parent.is_terminating() && parent.has_finalizer(&finalizer()));
        let retry_after = needs_retry.then(|| backoff(self.memory.failures, LONGEST_RETRY));
        self.memory.failures = if needs_retry { self.memory.failures.saturating_add(1) } else { 0 };
        self.memory.marks = self.world.take_marks();
        self.memory.in_order = self.planner.recall.take_in_order();
        self.memory.subscriptions = self.world.reader.take_subscriptions();
        self.memory.parent = parent.as_ref().map(|parent| parent.packed.clone());
        let again_after = retry_after.into_iter().chain(plan.and_then(|plan| plan.recheck_after)).min();
        Ended { memory: parent.map(|_| self.memory), versions_seen: self.versions_seen, again_after }
    }

    fn parent(&self) -> Option<Arc<Object>> {
        self.world.answer(self.key).unwrap_or_else(|| self.controller.parent(self.key))
    }

    /// The last plan, unless the parent is gone or is none of this controller's business.
    async fn settle(&mut self) -> Option<Plan> {
        let mut round = 0;
        loop {
            let parent = self.parent()?;
            let earlier = self
                .memory
                .parent
                .take_if(|earlier| !Arc::ptr_eq(earlier, &parent.packed))
                .map(|earlier| earlier.unpack());
            let plan = self.planner.plan(&self.controller.name, &parent, earlier.as_deref());
            let mut plan = self.world.planning(&self.controller.planners, plan).await;
            // A standby plans too, which keeps its caches warm.
            if self.world.is_preview() {
                return None;
            }
            if plan.needs_confirmation && self.world.go_direct() {
                self.memory.parent = earlier.map(|earlier| earlier.packed.clone());
                continue;
            }
            self.controller.host.metrics.decided(&plan);
            let writes = self.admit(&mut plan);
            round += 1;
            if writes.is_empty() || round > ROUNDS {
                if !writes.is_empty() {
                    plan.findings.push(Finding::retrying(
                        "Unsettled",
                        format!("there is still more to write after {ROUNDS} rounds"),
                    ));
                }
                if plan.is_finished && plan.findings.is_empty() {
                    return None;
                }
                if self.report(&mut plan, &parent).await != Sent::Conflict || round > ROUNDS {
                    return Some(plan);
                }
                continue;
            }
            if self.carry_out(writes, &parent).await != Sent::Done {
                self.memory.parent = earlier.map(|earlier| earlier.packed.clone());
            } else if plan.is_finished {
                return None;
            }
        }
    }

    /// The writes that no setback holds back. Each one that does becomes a finding.
    fn admit(&self, plan: &mut Plan) -> Vec<Write> {
        let (mut admitted, now) = (Vec::new(), Instant::now());
        for write in std::mem::take(&mut plan.writes) {
            let Some(held) = self.memory.setbacks.check(&write, now) else {
                admitted.push(write);
                continue;
            };
            plan.findings.retain(|finding| finding.subject.as_deref() != Some(&write.target));
            if let Held::For(delay, finding) = held {
                plan.findings.insert(0, finding);
                plan.recheck_within(Some(delay));
                if write.action.is_prerequisite() {
                    break;
                }
            }
        }
        admitted
    }

    /// A child's failure leaves its siblings to proceed. The result is that of the prerequisites.
    async fn carry_out(&mut self, writes: Vec<Write>, parent: &Object) -> Sent {
        for write in writes {
            let (action, plugin, news) = (write.action, write.plugin.clone(), noteworthy(&write));
            let sent = self.send(write).await;
            if sent != Sent::Done && action.is_prerequisite() {
                return sent;
            }
            if let Some(reason) = news.filter(|_| sent == Sent::Done && !parent.is_terminating()) {
                self.controller
                    .host
                    .writer
                    .event(Event { about: parent, is_warning: false, reason, plugin: &plugin, is_once: false })
                    .await;
            }
        }
        Sent::Done
    }

    async fn send(&mut self, write: Write) -> Sent {
        let (host, target, redactor) = (&self.controller.host, &write.target, &self.planner.redactor);
        let written = {
            let holds = (write.action == Action::Record).then(|| host.holds(&self.controller.name).read_owned());
            let _holds = OptionFuture::from(holds).await;
            host.writer.write(&write).await
        };
        let result =
            written.as_ref().map_or_else(|error| if error.code == 409 { "conflict" } else { "error" }, |_| "ok");
        host.metrics.wrote(&write, result);
        let error = match written {
            Ok(after) => {
                let known = after.as_ref().or(write.before.as_ref());
                self.versions_seen.extend(known.map(|object| object.packed.version));
                known.inspect(
                    |object| if after.is_some() { host.cache.learn(object) } else { host.cache.learn_gone(object) },
                );
                self.memory.setbacks.succeeded(&write, after.as_deref(), Instant::now());
                if let Some(after) = after.as_ref().filter(|_| write.action == Action::Create) {
                    self.planner.recall.created(after);
                }
                self.world.note(target, after.clone());
                self.log(write, after.as_deref());
                return Sent::Done;
            }
            Err(error) => error,
        };
        // The server has several ways to say that an object has changed or gone, so the object itself is asked.
        if matches!(error.code, 404 | 409 | 422) {
            let version = |object: Option<&Arc<Object>>| object.map(|object| object.meta.resource_version.clone());
            let current = self.world.refresh(target, write.account.as_deref().filter(|_| write.before.is_none())).await;
            if current.is_ok_and(|current| version(current.as_ref()) != version(write.before.as_ref())) {
                return Sent::Conflict;
            }
        }
        let finding = self.memory.setbacks.failed(&write, &error, redactor, Instant::now());
        warn!(action = write.action.name(), object = %target, parent = %self.key, plugin = write.plugin, error = finding.reason.message, "write failed");
        Sent::Failed
    }

    fn log(&self, write: Write, after: Option<&Object>) {
        let redactor = &self.planner.redactor;
        let diff = match (write.op, write.before.as_deref().zip(after)) {
            // The whole of a deleted object would only repeat its manifest.
            (Op::Delete(_) | Op::Evict | Op::Recreate { .. }, _) => None,
            (_, Some((before, after))) => Some(Diff::between(before, after, redactor)),
            (Op::Apply { object, .. } | Op::Patch(object), None) => Some(Diff::new(Value::Null, object, redactor)),
        };
        let diff = diff.map(|diff| diff.to_line()).unwrap_or_default();
        let reason = write.reason.as_ref().map(tracing::field::display);
        info!(action = write.action.name(), object = %write.target, parent = %self.key, plugin = write.plugin, reason, diff, "wrote");
    }

    async fn report(&mut self, plan: &mut Plan, parent: &Arc<Object>) -> Sent {
        let (name, problem) = (&self.controller.name, status::summary(&plan.findings));
        let write = plan.owns_status.then(|| status::write(plan, name, parent, self.world.now())).flatten();
        let mut is_news = !plan.owns_status;
        if let Some(write) = write {
            let sent = match self.memory.setbacks.check(&write, Instant::now()) {
                None => self.send(write.clone()).await,
                Some(_) => Sent::Failed,
            };
            if sent == Sent::Conflict {
                return sent;
            }
            is_news = true;
            if let Some(Held::For(delay, _)) = self.memory.setbacks.check(&write, Instant::now()) {
                plan.recheck_within(Some(delay));
            }
        }

        let is_stalled = status::is_stalled(&plan.findings);
        let problem = problem.filter(|_| {
            is_stalled
                || plan.remaining.is_some()
                || (!plan.owns_status && plan.findings.iter().any(|finding| finding.is_error))
        });
        if self.memory.reported.as_deref() != problem.as_ref() {
            self.memory.reported = problem.clone().map(Box::new);
            if let Some(reason) = problem {
                self.announce(plan, &reason);
                if is_news {
                    let event = Event {
                        about: parent,
                        is_warning: is_stalled,
                        reason,
                        plugin: name,
                        is_once: !plan.owns_status,
                    };
                    self.controller.host.writer.event(event).await;
                }
            }
        }
        Sent::Done
    }

    fn announce(&self, plan: &Plan, Reason { code, message }: &Reason) {
        let (object, plugin) = (self.key, &self.controller.name);
        match &plan.remaining {
            Some((remaining, breakdown)) => {
                let breakdown = breakdown.as_deref().map(|text| crate::model::printable(text, 1024));
                info!(%object, plugin, reason = code, remaining, breakdown, "deletion blocked");
            }
            None => warn!(%object, plugin, reason = code, error = message, "stalled"),
        }
    }
}

/// The writes that a person would want to find in the parent's Events.
fn noteworthy(write: &Write) -> Option<Reason> {
    let (code, what) = match write.action {
        Action::Adopt => ("Adopted", "adopted"),
        Action::Recreate => ("Recreating", "deleted, to be created again"),
        Action::Delete => ("Deleted", "deleted"),
        Action::Release => ("Released", "left in place, and no longer managed"),
        Action::Evict => ("Evicted", "evicted"),
        _ => return None,
    };
    let why = write.reason.as_ref().map(|reason| format!(": {}", reason.message)).unwrap_or_default();
    Some(Reason::new(code, format!("{} {what}{why}", write.target)))
}
