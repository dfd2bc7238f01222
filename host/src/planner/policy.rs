//! Asks the policy that serves an object.

use super::calls::{Calls, bounded};
use super::context::{Context, Subject};
use super::plan::{PolicyNote, Readiness};
use super::{Cause, Finding};
use crate::model::{Object, Reason};
use crate::plugins::{Plugin, Registration};
use crate::sandbox::Fault;
use crate::sandbox::contract::{Decision, Health, PolicyAnswer};
use std::{collections::BTreeMap, sync::Arc};

/// After this many timeouts in one reconcile, a policy is not tried on the remaining children.
const TIMEOUTS: usize = 2;

/// A policy's answer, and the call that gave it.
pub struct Decided {
    pub decision: Decision,
    pub reason: Option<Reason>,
    pub health: Health,
    pub memo: Option<String>,
    pub call: Arc<Context>,
}

/// `desired` is None for a child that is no longer wanted. There is a note if a policy was found, whatever it did.
pub async fn ask(
    calls: &Arc<Calls>,
    subject: Subject,
    desired: Option<&str>,
) -> (Option<PolicyNote>, Result<Decided, Finding>) {
    let policy = match serving(calls, &subject, desired).await {
        Ok(policy) => policy,
        Err(finding) => return (None, Err(finding)),
    };
    let call = Context::new(calls, &policy, subject, None);
    let answer = call_policy(calls, &call, desired).await;
    let said = answer.as_ref().ok();
    let reason = said.and_then(|answer| answer.reason.as_ref()).map(|reason| calls.reason(reason));
    let note = PolicyNote {
        plugin: policy.name.clone(),
        decision: said.map(|answer| answer.decision.name()),
        reason: reason.clone(),
        recheck_after: said.and_then(|answer| answer.recheck_after).map(bounded),
        seen: call.snapshot(desired),
    };
    let decided = |PolicyAnswer { decision, health, memo, .. }| Decided { decision, reason, health, memo, call };
    (Some(note), answer.map(decided))
}

/// The WIT has no question about health alone, so it is taken from the answer to another.
pub async fn health(calls: &Arc<Calls>, subject: Subject) -> Result<Health, Finding> {
    let policy = serving(calls, &subject, None).await?;
    let as_it_is = subject.live.clone().filter(|_| policy.manifest.reads_on_removal);
    let call = Context::new(calls, &policy, subject, None);
    Ok(call_policy(calls, &call, as_it_is.as_deref().map(Object::json)).await?.health)
}

pub fn readiness(calls: &Calls, health: &Health) -> Readiness {
    match health {
        Health::Ready => Readiness::Ready,
        Health::Progressing(reason) => Readiness::Unready(calls.finding(Cause::Waiting, reason)),
        Health::Failed(reason) => Readiness::Unready(calls.finding(Cause::Unhealthy, reason)),
    }
}

async fn serving(calls: &Calls, subject: &Subject, desired: Option<&str>) -> Result<Arc<Plugin>, Finding> {
    let target = &subject.target;
    let labels = |registration: &Registration| match desired {
        _ if registration.scope.objects.selects_all() && registration.candidate.is_none() => BTreeMap::new(),
        Some(desired) => Object::parse(&target.kind, desired).map(|it| it.meta.labels.clone()).unwrap_or_default(),
        None => subject.live.as_ref().map(|live| live.meta.labels.clone()).unwrap_or_default(),
    };
    for registration in calls.plugins.policies(&target.kind) {
        let labels = labels(registration);
        if calls.is_in_scope(&registration.scope, target, &labels).await? {
            return calls.version_for(registration, target, &labels).await;
        }
    }
    Err(Finding::invalid("PluginUnavailable", "no policy serves this kind"))
}

async fn call_policy(calls: &Calls, context: &Arc<Context>, desired: Option<&str>) -> Result<PolicyAnswer, Finding> {
    let Context { plugin: policy, subject: Subject { target, live, .. }, .. } = &**context;
    let has_timed_out = {
        let timeouts = calls.timeouts.lock();
        let on: Vec<_> = timeouts.iter().filter(|(name, _)| *name == policy.name).map(|(_, child)| child).collect();
        on.len() >= TIMEOUTS || on.contains(&target)
    };
    if has_timed_out {
        return Err(calls.broken(policy, &Fault::Timeout(policy.limits.timeout)));
    }
    let live = live.as_deref().map(Object::json).inspect(|live| calls.redactor.learn(live));
    let answer = calls.call(context, "policy", |call| policy.guest.decide(call, desired, live)).await;
    if matches!(answer, Err(Fault::Timeout(_))) {
        calls.timeouts.lock().push((policy.name.clone(), target.clone()));
    }
    let answer = calls.result(context, answer)?;
    calls.check_memo(policy, answer.memo.as_deref()).map(|()| answer)
}
