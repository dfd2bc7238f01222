//! Chooses plugins, calls them, and turns what goes wrong into findings.

use super::{CallReport, Finding, Planner, Verdict, context::Context, pass::Pass};
use crate::model::{Kind, Object, ObjectRef, ReadError, Reason, limits};
use crate::plugins::{Plugin, Scope, Seat, Verb};
use crate::sandbox::{Answer, Call, Fault, wit};
use kube::core::SelectorExt;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// After this many timeouts in one reconcile, a policy is not tried on the remaining children.
const TIMEOUTS: usize = 2;
/// A plugin cannot make the host spin by asking to be called again at once.
const SHORTEST_RECHECK: Duration = Duration::from_millis(100);

/// A policy's answer, and the call that gave it.
pub struct Decided {
    pub decision: wit::Decision,
    pub health: wit::Health,
    pub memo: Option<String>,
    pub call: Arc<Context>,
}

impl Planner {
    pub(super) async fn is_in_scope(
        &self,
        scope: &Scope,
        target: &ObjectRef,
        labels: &BTreeMap<String, String>,
    ) -> Result<bool, ReadError> {
        if !scope.objects.matches(labels) {
            return Ok(false);
        }
        if scope.namespaces.selects_all() {
            return Ok(true);
        }
        let Some(namespace) = target.namespace() else { return Ok(false) };
        let namespace = self.world.get(&Kind::new("v1", "Namespace").named(None, namespace)).await?;
        Ok(namespace.is_some_and(|namespace| scope.namespaces.matches(&namespace.meta.labels)))
    }

    /// The version of a plugin that acts on an object.
    pub(super) async fn version_for(
        &self,
        seat: &Seat,
        target: &ObjectRef,
        labels: &BTreeMap<String, String>,
    ) -> Result<Arc<Plugin>, Finding> {
        if let Some(candidate) = &seat.candidate
            && let Some(scope) = &candidate.canary
            && self.is_in_scope(scope, target, labels).await?
        {
            return Ok(candidate.plugin.clone());
        }
        let unavailable =
            |why| Finding::waiting("PluginUnavailable", format!("plugin {} is unavailable: {why}", seat.name));
        seat.plugin.clone().map_err(|why| Finding { is_error: true, ..unavailable(why) })
    }
}

impl Pass {
    async fn policy_for(
        &self,
        target: &ObjectRef,
        desired: Option<&str>,
        live: Option<&Object>,
    ) -> Result<Arc<Plugin>, Finding> {
        let labels = |seat: &Seat| match desired {
            _ if seat.scope.objects.selects_all() && seat.candidate.is_none() => BTreeMap::new(),
            Some(desired) => {
                Object::parse(&target.kind, desired).map(|object| object.meta.labels.clone()).unwrap_or_default()
            }
            None => live.map(|live| live.meta.labels.clone()).unwrap_or_default(),
        };
        for seat in self.planner.lineup.policies(&target.kind) {
            let labels = labels(seat);
            if self.planner.is_in_scope(&seat.scope, target, &labels).await? {
                return self.planner.version_for(seat, target, &labels).await;
            }
        }
        Err(Finding::stalled("PluginUnavailable", "no policy serves this kind"))
    }

    /// Asks a child's policy, and notes the answer in the verdict.
    pub async fn decide(
        self: &Arc<Self>,
        verdict: &mut Verdict,
        desired: Option<&str>,
        live: Option<&Arc<Object>>,
    ) -> Result<Decided, Finding> {
        let target = &verdict.target;
        let policy = self.policy_for(target, desired, live.map(|live| &**live)).await?;
        verdict.plugin = Some(policy.name.clone());
        let timed_out = Fault::Timeout(policy.limits.timeout);
        if self.has_timed_out(&policy, target) {
            return Err(self.finding(&policy, &timed_out));
        }
        live.inspect(|live| self.redactor().learn(live.json()));
        let call = Context::for_policy(self, &policy, target, live);
        let answer =
            self.call(&call, "policy", |call| policy.guest.decide(call, desired, live.map(|live| live.json()))).await;
        verdict.seen = call.snapshot(desired);
        if answer.as_ref().is_err_and(|finding| finding.reason.code == timed_out.code()) {
            self.planner.timeouts.lock().push((policy.name.clone(), target.clone()));
        }
        let wit::Outcome { decision, reason, health, memo, recheck_after_ms, .. } = answer?;
        self.check_memo(&policy, memo.as_deref())?;
        verdict.decision = Some(name_of(&decision));
        verdict.reason = reason.map(|reason| self.reason(&reason));
        verdict.recheck_after = recheck(recheck_after_ms);
        Ok(Decided { decision, health, memo, call })
    }

    fn has_timed_out(&self, policy: &Plugin, target: &ObjectRef) -> bool {
        let timeouts = self.planner.timeouts.lock();
        let children: Vec<_> =
            timeouts.iter().filter(|(name, _)| *name == policy.name).map(|(_, child)| child).collect();
        children.len() >= TIMEOUTS || children.contains(&target)
    }

    pub async fn call<T, F: Future<Output = Answer<T>>>(
        &self,
        context: &Arc<Context>,
        role: &'static str,
        export: impl FnOnce(Call) -> F,
    ) -> Result<T, Finding> {
        let (plugin, start) = (&context.plugin, Instant::now());
        let answer = export(Call { limits: plugin.limits, imports: context.clone() }).await;
        let failure =
            answer.as_ref().map_or_else(|fault| Some(fault.code()), |answer| answer.is_err().then_some("Undecided"));
        self.world().report(CallReport { plugin, timing: Some((role, start.elapsed())), failure });
        let describe =
            |reason: &wit::Reason| match (format!("plugin {}", plugin.name), self.redactor().scrub(&reason.message)) {
                // A denial that the plugin passes on names it already.
                (name, message) if message.starts_with(&name) => message,
                (name, message) => format!("{name}: {message}"),
            };
        match answer.map_err(|fault| self.finding(plugin, &fault))? {
            Ok(value) => Ok(value),
            Err(wit::Failure::Transient(reason)) => {
                Err(Finding::retrying(&self.reason(&reason).code, describe(&reason)))
            }
            // A failed read can come right with no change that a watch would see.
            Err(wit::Failure::Permanent(reason)) => Err(Finding {
                retry: context.had_failed_read(),
                ..Finding::stalled(&self.reason(&reason).code, describe(&reason))
            }),
        }
    }

    /// For output that turns out to be invalid after the call has returned.
    pub fn blame(&self, plugin: &Arc<Plugin>, fault: &Fault) -> Finding {
        self.world().report(CallReport { plugin, timing: None, failure: Some(fault.code()) });
        self.finding(plugin, fault)
    }

    fn finding(&self, plugin: &Arc<Plugin>, fault: &Fault) -> Finding {
        let message = format!("plugin {} {}", plugin.name, self.redactor().scrub(&fault.to_string()));
        Finding { retry: true, culprit: Arc::downgrade(plugin), ..Finding::stalled(fault.code(), message) }
    }

    /// A plugin's text, made safe to show.
    pub fn reason(&self, reason: &wit::Reason) -> Reason {
        Reason::new(&self.redactor().scrub(&reason.code), self.redactor().scrub(&reason.message))
    }

    pub fn waiting(&self, reason: &wit::Reason) -> Finding {
        let Reason { code, message } = self.reason(reason);
        Finding::waiting(&code, message)
    }

    pub fn check_memo(&self, plugin: &Arc<Plugin>, memo: Option<&str>) -> Result<(), Finding> {
        let problem = match memo {
            Some(memo) if memo.len() > limits::MEMO_BYTES => {
                format!("its memo is over the limit of {} bytes", limits::MEMO_BYTES)
            }
            Some(memo) if self.redactor().finds(memo) => "its memo holds a Secret's value".into(),
            _ => return Ok(()),
        };
        Err(self.blame(plugin, &Fault::invalid(problem)))
    }

    /// Whether a plugin may do this to an object, in a call about one in `home`.
    pub fn permit(&self, plugin: &Plugin, verb: Verb, target: &ObjectRef, home: Option<&str>) -> Result<(), Finding> {
        let granted = plugin.grants.check(verb, &target.kind, target.namespace(), home);
        granted.map_err(|grant| {
            Finding::stalled("NotGranted", format!("plugin {} needs the grant {grant}", plugin.name))
        })?;
        self.authority.check(target)
    }
}

pub fn recheck(milliseconds: Option<u64>) -> Option<Duration> {
    const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
    milliseconds.map(|milliseconds| Duration::from_millis(milliseconds).clamp(SHORTEST_RECHECK, LONGEST))
}

fn name_of(decision: &wit::Decision) -> &'static str {
    match decision {
        wit::Decision::Keep => "keep",
        wit::Decision::Apply(_) => "apply",
        wit::Decision::Prepare(_) => "prepare",
        wit::Decision::Recreate(_) => "recreate",
        wit::Decision::Delete(_) => "delete",
        wit::Decision::Release => "release",
        wit::Decision::Wait(_) => "wait",
        wit::Decision::Refuse(_) => "refuse",
    }
}
