//! Sends a plan's writes, and takes in what comes back.

use super::{controller::Controller, queue::Key, world::LiveWorld};
use crate::cluster::Event;
use crate::model::{Action, Object, Op, Reason, Write, diff::Diff, printable};
use crate::planner::{Channel, Plan, Planner, Role, RuleNote, status};
use futures::future::OptionFuture;
use serde_json::Value;
use std::{sync::Arc, time::Instant};
use tracing::{info, warn};

/// The most that one write is allowed to say.
const NOTES: usize = 5;

/// For one reconcile.
pub struct Sender<'a> {
    pub controller: &'a Controller,
    pub key: &'a Key,
    pub world: &'a LiveWorld,
    pub planner: &'a Planner,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sent {
    Done,
    /// The object was not as the decision saw it.
    Conflict,
    Failed,
}

impl Sender<'_> {
    /// A child's failure leaves its siblings to proceed. The result is that of the prerequisites.
    pub async fn carry_out(&self, plan: &Plan, parent: &Object) -> Sent {
        let began = Instant::now();
        for write in &plan.prerequisites {
            match self.send_counted(write, &[]).await {
                Sent::Done => {}
                failed => return failed,
            }
        }
        for child in plan.all_children() {
            // The server that comes back may have a restored etcd, in which this plan's parent never was.
            if self.controller.host.cache.has_broken_since(began) {
                break;
            }
            for write in child.writes() {
                if child.role == Role::Chunk {
                    self.send(write, &[]).await;
                } else if self.send_counted(write, child.rules()).await == Sent::Done
                    && let Some(reason) = noteworthy(write).filter(|_| !parent.is_terminating())
                {
                    let event =
                        Event { about: parent, is_warning: false, reason, plugin: &write.plugin, is_once: false };
                    self.controller.host.writer.event(event).await;
                }
            }
        }
        Sent::Done
    }

    pub async fn send_counted(&self, write: &Write, rules: &[RuleNote]) -> Sent {
        let (sent, result) = self.send(write, rules).await;
        self.controller.host.metrics.wrote(write, result);
        sent
    }

    /// With the result as the metrics call it.
    async fn send(&self, write: &Write, rules: &[RuleNote]) -> (Sent, &'static str) {
        let (host, target) = (&self.controller.host, &write.target);
        let (written, notes) = {
            let holds = (write.action == Action::Record).then(|| host.holds(&self.controller.name).read_owned());
            let _holds = OptionFuture::from(holds).await;
            host.writer.write_noting(write).await
        };
        self.pass_on(write, notes).await;
        let error = match written {
            Ok(after) => {
                self.world.wrote(write, after.as_ref());
                match after.as_deref() {
                    Some(after) if write.action == Action::Create => self.planner.drift_memo.created(after),
                    Some(after) if *target == **self.key => {
                        self.controller.queue.planned(self.key, after.packed.version)
                    }
                    _ => {}
                }
                self.log(write, after.as_deref(), rules);
                return (Sent::Done, "ok");
            }
            Err(error) => error,
        };
        let result = if error.code == 409 { "conflict" } else { "error" };
        // The server has several ways to say that an object has changed or gone, so the object itself is asked.
        if matches!(error.code, 404 | 409 | 422) {
            let version = |object: Option<&Arc<Object>>| object.map(|object| object.meta.resource_version.clone());
            let current = self.world.refresh(target, write.account.as_deref().filter(|_| write.before.is_none())).await;
            if current.is_ok_and(|current| version(current.as_ref()) != version(write.before.as_ref())) {
                return (Sent::Conflict, result);
            }
        }
        let finding = self.world.backoff.lock().failed(write, &error, self.planner.redactor(), Instant::now());
        warn!(action = write.action.name(), object = %target, parent = %self.key, plugin = write.plugin, error = finding.reason.message, "write failed");
        (Sent::Failed, result)
    }

    /// Says once what the API server had to say about a write. The Event is the record that it has been said.
    async fn pass_on(&self, write: &Write, notes: Vec<Reason>) {
        for Reason { code, message } in notes.into_iter().take(NOTES).filter(|_| write.target != **self.key) {
            let Some(parent) = self.controller.parent(self.key) else { return };
            let reason = Reason::new(&code, format!("{}: {}", write.target, self.planner.redactor().scrub(&message)));
            let (message, plugin) = (reason.message.clone(), &write.plugin);
            if self
                .controller
                .host
                .writer
                .event(Event { about: &parent, is_warning: true, reason, plugin, is_once: true })
                .await
            {
                warn!(object = %write.target, parent = %self.key, reason = code, "{message}");
            }
        }
    }

    fn log(&self, write: &Write, after: Option<&Object>, rules: &[RuleNote]) {
        let redactor = self.planner.redactor();
        let diff = match (&write.op, write.before.as_deref().zip(after)) {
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
        let (object, plugin) = (self.key, &self.controller.name);
        match &plan.remaining {
            Some((remaining, breakdown)) => {
                let breakdown = breakdown.as_deref().map(|text| printable(text, 1024));
                info!(%object, plugin, reason = reason.code, remaining, breakdown, "deletion blocked");
            }
            None => warn!(%object, plugin, reason = reason.code, error = reason.message, "stalled"),
        }
        if needs_event {
            let (is_warning, is_once) = (status::is_stalled(plan), plan.channel == Channel::Events);
            self.controller.host.writer.event(Event { about, is_warning, reason, plugin, is_once }).await;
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
