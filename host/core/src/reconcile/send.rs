//! Sends a plan's writes, and takes in what comes back.

use super::freshness::{Expiry, View};
use super::history::ParentHistory;
use super::parents::Parents;
use super::queue::Key;
use super::shared::Shared;
use super::worker::WorkerShare;
use crate::evaluate::RuleNote;
use crate::finding::Finding;
use crate::model::diff::Diff;
use crate::model::limits::SIDE_BY_SIDE;
use crate::model::{Action, Object, ObjectRef, Op, Reason, Write, printable};
use crate::plan::{Channel, ChildPlan, Plan, Planner, Role, status};
use crate::ports::{Event, Lane, Worker};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use serde_json::Value;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use tokio::time::Instant;
use tracing::{info, warn};

/// The most that one write is allowed to say.
const NOTES: usize = 5;

/// For one plan.
pub struct Sender<'a> {
    pub shared: &'a Shared,
    pub parents: &'a Parents,
    pub key: &'a Key,
    pub view: &'a View,
    pub history: &'a ParentHistory,
    pub worker: &'a WorkerShare,
    pub planner: &'a Planner,
    pub is_slow: AtomicBool,
    /// How long the last write to the parent took, which shows what is usual for a write.
    pub parent_write_time: Mutex<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sent {
    Done,
    /// The object was not as the decision saw it.
    Conflict,
    Failed,
    /// The rest of a plan was dropped, as what it was made from has changed.
    Outdated,
}

impl Sender<'_> {
    /// Sends a plan's writes. A child's failure leaves its siblings to proceed. Only a prerequisite's shows in the result.
    pub async fn carry_out(&self, plan: &Plan, parent: &Object, expiry: Expiry<'_>) -> Sent {
        let is_long = AtomicBool::new(false);
        self.noting_delay(self.send_all(plan, parent, expiry, &is_long), async { is_long.store(true, Relaxed) }).await
    }

    async fn send_all(&self, plan: &Plan, parent: &Object, mut expiry: Expiry<'_>, is_long: &AtomicBool) -> Sent {
        let env = &self.shared.env;
        for write in &plan.prerequisites {
            let holds = plan.holds.iter().filter(|_| write.action == Action::Record);
            let _recording = self.shared.holds.recording(&self.parents.controller, holds.collect()).await;
            match self.send_counted(write, &[]).await {
                Sent::Done => {}
                failed => return failed,
            }
        }
        let mut is_outdated = || expiry.is_outdated() || env.writes.pause_left(Lane::ChildWrites).is_some();
        for write in &plan.steps {
            if is_outdated() {
                return Sent::Outdated;
            }
            if self.patiently(&write.target, plan, parent, self.send_announced(write, &[], parent)).await != Sent::Done
            {
                break;
            }
        }
        let (mut under_way, mut sent) = (FuturesUnordered::new(), Sent::Done);
        'plan: for batch in plan.batches() {
            for child in batch {
                if under_way.len() == SIDE_BY_SIDE {
                    under_way.next().await;
                }
                if is_long.swap(false, Relaxed) && !self.is_slow.load(Relaxed) {
                    let finding = Finding::waiting("Pending", "its children are being written");
                    tokio::join!(Box::pin(self.report_early(finding, plan, parent)), finish(&mut under_way));
                }
                if is_outdated() {
                    sent = Sent::Outdated;
                    break 'plan;
                }
                under_way.push(self.write_child(child, plan, parent));
            }
            finish(&mut under_way).await;
        }
        finish(&mut under_way).await;
        sent
    }

    async fn write_child(&self, child: &ChildPlan, plan: &Plan, parent: &Object) {
        let writes = async {
            for write in child.writes() {
                match child.role {
                    Role::Input => self.send(write, &[]).await.0,
                    Role::Child => self.send_announced(write, child.rules(), parent).await,
                };
            }
        };
        self.patiently(&child.target, plan, parent, writes).await;
    }

    async fn send_announced(&self, write: &Write, rules: &[RuleNote], parent: &Object) -> Sent {
        let sent = self.send_counted(write, rules).await;
        if let Some(reason) = noteworthy(write).filter(|_| sent == Sent::Done && !parent.is_terminating()) {
            let event = Event { about: parent, is_warning: false, reason, plugin: &write.plugin, is_once: false };
            self.shared.env.writes.event(event).await;
        }
        sent
    }

    /// Waits for the writes to one object, and has the parent say so if they are slow.
    async fn patiently<T>(
        &self,
        target: &ObjectRef,
        plan: &Plan,
        parent: &Object,
        writes: impl Future<Output = T>,
    ) -> T {
        self.noting_delay(writes, async { Box::pin(self.report_slow(target, plan, parent)).await }).await
    }

    /// Waits for some work. If it takes unusually long, `meanwhile` runs beside it.
    async fn noting_delay<T>(&self, work: impl Future<Output = T>, meanwhile: impl Future<Output = ()>) -> T {
        let Shared { env, latency, .. } = self.shared;
        let mut work = Box::pin(work);
        let unusual = latency.until_unusual(|| env.cache.server.get(self.key, None), || *self.parent_write_time.lock());
        tokio::select! {
            biased;
            result = &mut work => result,
            () = unusual => tokio::join!(work, meanwhile).0,
        }
    }

    async fn report_slow(&self, target: &ObjectRef, plan: &Plan, parent: &Object) {
        if self.is_slow.swap(true, Relaxed) {
            return;
        }
        self.worker.step_aside();
        let message = "its write has had no answer, while other requests have; an admission webhook may be slow";
        warn!(object = %target, parent = %self.key, "{message}");
        self.report_early(Finding::waiting("SlowWrite", message).about(target), plan, parent).await;
    }

    /// Writes the status while a plan is still being sent, so that the parent does not go on saying Ready.
    async fn report_early(&self, finding: Finding, plan: &Plan, planned: &Object) {
        let name = &self.parents.controller;
        let Some(parent) = self.parents.get(self.key) else { return };
        let says_more = |it: &Value| {
            it["type"] == "Ready"
                && it["reason"] == "WriteFailed"
                && it["observedGeneration"].as_i64() == parent.meta.generation
        };
        // What the last try came to says more than that this one is slow too.
        let has_failed = parent.status()["conditions"].as_array().into_iter().flatten().any(says_more);
        if plan.channel == Channel::Status && parent.meta.generation == planned.meta.generation && !has_failed {
            let stopped = self.planner.stopped(name, &parent, finding).await;
            if let Some(write) = status::write(&stopped, name, &parent, self.shared.env.clock.now()) {
                self.send_counted(&write, &[]).await;
            }
        }
    }

    pub async fn send_counted(&self, write: &Write, rules: &[RuleNote]) -> Sent {
        let (sent, result) = self.send(write, rules).await;
        self.shared.env.metrics.wrote(write, result);
        sent
    }

    /// With the result as the metrics call it.
    async fn send(&self, write: &Write, rules: &[RuleNote]) -> (Sent, &'static str) {
        let target = &write.target;
        let lane = if *target == **self.key { Lane::Other } else { Lane::ChildWrites };
        let sent = Instant::now();
        let (written, notes) = self.shared.env.writes.send(write, lane).await;
        if matches!(lane, Lane::Other) {
            *self.parent_write_time.lock() = sent.elapsed();
        }
        self.pass_on(write, notes).await;
        let error = match written {
            Ok(after) => {
                self.view.wrote(write, after.as_ref());
                self.history.backoff.lock().succeeded(write, after.as_deref(), Instant::now());
                match after.as_deref() {
                    Some(after) if write.action == Action::Create => self.planner.drift_memo.created(after),
                    Some(after) if *target == **self.key => self.parents.queue.planned(self.key, after.packed.version),
                    _ => {}
                }
                self.log(write, after.as_deref(), rules);
                return (Sent::Done, "ok");
            }
            Err(error) => error,
        };
        // It may have taken effect all the same, so what the API server said of the object before no longer holds.
        self.view.forget_one(target);
        let result = if error.code == 409 { "conflict" } else { "error" };
        // The server has several ways to say that an object has changed or gone, so the object itself is asked.
        if matches!(error.code, 404 | 409 | 422) {
            let version = |object: Option<&Arc<Object>>| object.map(|object| object.meta.resource_version.clone());
            let current = self.view.refresh(target, write.account.as_deref().filter(|_| write.before.is_none())).await;
            if current.is_ok_and(|current| version(current.as_ref()) != version(write.before.as_ref())) {
                return (Sent::Conflict, result);
            }
        }
        let finding = self.history.backoff.lock().failed(write, &error, self.planner.redactor(), Instant::now());
        warn!(action = write.action.name(), object = %target, parent = %self.key, plugin = write.plugin, error = finding.reason.message, "write failed");
        (Sent::Failed, result)
    }

    /// Says once what the API server had to say about a write. The Event is the record that it has been said.
    async fn pass_on(&self, write: &Write, notes: Vec<Reason>) {
        for Reason { code, message } in notes.into_iter().take(NOTES).filter(|_| write.target != **self.key) {
            let Some(parent) = self.parents.get(self.key) else { return };
            let reason = Reason::new(&code, format!("{}: {}", write.target, self.planner.redactor().scrub(&message)));
            let (message, plugin) = (reason.message.clone(), &write.plugin);
            if self
                .shared
                .env
                .writes
                .event(Event { about: &parent, is_warning: true, reason, plugin, is_once: true })
                .await
            {
                warn!(object = %write.target, parent = %self.key, reason = code, "{message}");
            }
        }
    }

    fn log(&self, write: &Write, after: Option<&Object>, rules: &[RuleNote]) {
        if !tracing::enabled!(tracing::Level::INFO) {
            return;
        }
        let redactor = self.planner.redactor();
        let is_bookkeeping = matches!(write.action, Action::Status | Action::Record) && !write.is_repeatable;
        let diff = match (&write.op, write.before.as_deref().zip(after)) {
            _ if is_bookkeeping && !tracing::enabled!(tracing::Level::DEBUG) => None,
            // The whole of a deleted object would only repeat its manifest.
            (Op::Delete(_) | Op::Evict | Op::Recreate { .. }, _) => None,
            (_, Some((before, after))) => Some(Diff::between(before, after, redactor)),
            (Op::Apply { object, .. } | Op::Patch(object), None) => {
                Some(Diff::new(Value::Null, object.clone(), redactor))
            }
        };
        let diff = diff.map(|diff| diff.to_line()).unwrap_or_default();
        let reason = write.reason.as_ref().map(tracing::field::display);
        let rules = Some(rules.iter().filter_map(|rule| rule.summary(redactor)).collect::<Vec<_>>().join("; "))
            .filter(|it| !it.is_empty());
        info!(action = write.action.name(), object = %write.target, parent = %self.key, plugin = write.plugin, reason, rules, diff, "wrote");
    }

    /// Says what is wrong with a parent, in the log and perhaps in an Event.
    pub async fn announce(&self, plan: &Plan, about: &Object, reason: Reason, needs_event: bool) {
        let (object, plugin) = (self.key, &self.parents.controller);
        match &plan.remaining {
            Some((remaining, breakdown)) => {
                let breakdown = breakdown.as_deref().map(|text| printable(text, 1024));
                info!(%object, plugin, reason = reason.code, remaining, breakdown, "deletion blocked");
            }
            None => warn!(%object, plugin, reason = reason.code, error = reason.message, "stalled"),
        }
        if needs_event {
            let (is_warning, is_once) = (status::is_stalled(plan), plan.channel == Channel::Events);
            self.shared.env.writes.event(Event { about, is_warning, reason, plugin, is_once }).await;
        }
    }
}

async fn finish(under_way: &mut FuturesUnordered<impl Future<Output = ()>>) {
    while under_way.next().await.is_some() {}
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
