//! Calls a plugin, or remembers what it said, and turns what goes wrong into a finding.

use super::context::Context;
use super::recorder::{Recorder, Recording};
use crate::finding::{Cause, Finding};
use crate::metrics::CallReport;
use crate::model::{Object, limits, secret_hash};
use crate::plugins::contract::{ControllerAnswer, Failure, Health, Judge, PolicyAnswer, RuleAnswer, Teardown};
use crate::plugins::{Answer, Call, Fault, Imports, Limits, Plugin};
use std::hash::Hash;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::time::Instant;

/// After this many timeouts in one reconcile, a plugin is not tried on the remaining children.
const TIMEOUTS: usize = 2;

/// A call that is remembered.
struct Recorded<T> {
    reads: Recording,
    answer: T,
    /// The key has the plugin's address, which no other plugin can get while this is held.
    _plugin: Weak<Plugin>,
}

/// What a plugin answers.
trait Output: Clone + Hash + Send + Sync + 'static {}

impl<T: Clone + Hash + Send + Sync + 'static> Output for T {}

impl Context {
    /// Asks a controller which children its parent wants.
    pub async fn reconcile(self: &Arc<Self>, object: &str) -> Result<ControllerAnswer, Finding> {
        let export = |call| self.plugin.guest.reconcile(call, object);
        self.result(self.call("controller", ("reconcile", object), export).await)
    }

    /// Asks a controller whether its deleted parent may go.
    pub async fn finalize(self: &Arc<Self>, object: &str) -> Result<Teardown, Finding> {
        let export = |call| self.plugin.guest.finalize(call, object);
        self.result(self.call("controller", ("finalize", object), export).await)
    }

    /// Asks a policy what to do about the subject.
    pub async fn decide(self: &Arc<Self>, desired: Option<&str>) -> Result<PolicyAnswer, Finding> {
        let live = self.subject.live.as_deref().map(Object::json);
        self.ask("policy", ("decide", desired, live), |call| self.plugin.guest.decide(call, desired, live)).await
    }

    /// Asks a rule about the subject.
    pub async fn review(self: &Arc<Self>, desired: Option<&str>) -> Result<RuleAnswer, Finding> {
        let live = self.subject.live.as_deref().map(Object::json);
        self.ask("rule", ("review", desired, live), |call| self.plugin.guest.review(call, desired, live)).await
    }

    /// Asks a policy or a rule about the subject's health.
    pub async fn judge(self: &Arc<Self>, judge: Judge) -> Result<Option<Health>, Finding> {
        let live = self.subject.live.as_deref().map_or("null", Object::json);
        let role = if matches!(judge, Judge::Policy) { "policy" } else { "rule" };
        self.ask(role, ("judge", judge, live), |call| self.plugin.guest.judge(call, judge, live)).await
    }

    /// Returns the remembered answer if it still holds, and otherwise calls the plugin. `question` is the export's name
    /// and its arguments.
    async fn call<T: Output, F: Future<Output = Answer<T>>>(
        self: &Arc<Self>,
        role: &'static str,
        question: impl Hash,
        export: impl FnOnce(Call) -> F,
    ) -> Answer<T> {
        self.calls.yield_periodically().await;
        let remembered = &self.calls.remembered;
        if !remembered.is_on() {
            return self.run(role, self.clone(), export).await;
        }
        let key = secret_hash((Arc::as_ptr(&self.plugin), &self.subject.target, question));
        if let Some(earlier) = remembered.get::<Recorded<T>>(key)
            && earlier.reads.still_holds(&**self).await
        {
            return Ok(Ok(earlier.answer.clone()));
        }
        let recorder = Recorder::new(self.clone());
        let answer = self.run(role, recorder.clone(), export).await;
        if let (Ok(Ok(answer)), Some(reads), false) = (&answer, recorder.finish(), self.had_failed_read()) {
            let _plugin = Arc::downgrade(&self.plugin);
            remembered.insert(key, (&reads, answer), || {
                Arc::new(Recorded { reads: reads.clone(), answer: answer.clone(), _plugin })
            });
        }
        answer
    }

    /// Calls the plugin, and counts the call.
    async fn run<T, F: Future<Output = Answer<T>>>(
        &self,
        role: &'static str,
        imports: Arc<dyn Imports>,
        export: impl FnOnce(Call) -> F,
    ) -> Answer<T> {
        let (plugin, start) = (&self.plugin, Instant::now());
        let limits = with_room_for(plugin.limits, self.calls.input_weight.load(Ordering::Relaxed));
        let answer = export(Call { limits, imports }).await;
        let failure =
            answer.as_ref().map_or_else(|fault| Some(fault.code()), |answer| answer.is_err().then_some("Undecided"));
        self.calls.report(CallReport { plugin, timing: Some((role, start.elapsed())), failure });
        answer
    }

    /// Calls a policy or a rule, unless it has timed out too often. One reconcile may have thousands of such calls.
    async fn ask<T: Output, F: Future<Output = Answer<T>>>(
        self: &Arc<Self>,
        role: &'static str,
        question: impl Hash,
        export: impl FnOnce(Call) -> F,
    ) -> Result<T, Finding> {
        let (plugin, target) = (&self.plugin, &self.subject.target);
        let has_timed_out = {
            let timeouts = self.calls.timeouts.lock();
            let on = Vec::from_iter(timeouts.iter().filter(|(name, _)| *name == plugin.name).map(|(_, child)| child));
            on.len() >= TIMEOUTS || on.contains(&target)
        };
        if has_timed_out {
            return Err(self.calls.broken(plugin, &Fault::Timeout(plugin.limits.timeout)));
        }
        self.subject.live.iter().for_each(|live| self.calls.redactor.learn(live.json()));
        let answer = self.call(role, question, export).await;
        if matches!(answer, Err(Fault::Timeout(_))) {
            self.calls.timeouts.lock().push((plugin.name.clone(), target.clone()));
        }
        self.result(answer)
    }

    /// Returns a call's answer, or a finding that says why there is none.
    fn result<T>(&self, answer: Answer<T>) -> Result<T, Finding> {
        let (cause, reason) = match answer.map_err(|fault| self.calls.broken(&self.plugin, &fault))? {
            Ok(value) => return Ok(value),
            Err(Failure::Transient(reason)) => (Cause::Transient, reason),
            // A failed read can come right with no change that a watch would see.
            Err(Failure::Permanent(reason)) if self.had_failed_read() => (Cause::Denied, reason),
            Err(Failure::Permanent(reason)) => (Cause::Invalid, reason),
        };
        let message = match (format!("plugin {}", self.plugin.name), self.calls.redactor.scrub(&reason.message)) {
            // A denial that the plugin passes on names it already.
            (name, message) if message.starts_with(&name) => message,
            (name, message) => format!("{name}: {message}"),
        };
        Err(Finding::new(cause, &self.calls.reason(&reason).code, message))
    }

    pub fn check_memo(&self, memo: Option<&str>) -> Result<(), Finding> {
        let problem = match memo {
            Some(memo) if memo.len() > limits::MEMO_BYTES => {
                format!("its memo is over the limit of {} bytes", limits::MEMO_BYTES)
            }
            Some(memo) if self.calls.leaks(memo, self.subject.parent.as_deref()) => {
                "its memo holds a Secret's value".into()
            }
            _ => return Ok(()),
        };
        Err(self.calls.blame(&self.plugin, &Fault::invalid(problem)))
    }
}

/// Raises limits for a large input, by 16 MiB and a second for each 16 MiB of its weight.
fn with_room_for(own: Limits, weight: usize) -> Limits {
    const STEP: usize = 16 * limits::MIB;
    let steps = weight / STEP;
    Limits {
        memory: (own.memory + steps * STEP).min(limits::MAX_MEMORY),
        timeout: own.timeout + Duration::from_secs(steps as u64),
    }
}
