//! What is to become of one child: its rules are asked, and then the policy that serves it.

use super::calls::{Calls, bounded};
use super::context::{Context, Subject};
use super::notes::{PolicyNote, Readiness};
use super::policy_calls::{call_policy, judge, serving};
use super::rules::{Chain, Halt};
use super::{creation, rules, standard};
use crate::apply::intent;
use crate::finding::{Cause, Finding};
use crate::model::{Object, Reason, Review, names};
use crate::plugins::Plugin;
use crate::plugins::contract::{Decision, Health, PolicyAnswer, RawReason};
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

/// A policy's answer, or that of a rule which ended the chain, and the call that gave it.
pub struct Decided {
    pub decision: Decision,
    pub reason: Option<Reason>,
    pub health: Health,
    pub memo: Option<String>,
    pub call: Arc<Context>,
    /// The annotation that says what rules set when the child was created.
    pub set_at_creation: Option<String>,
    pub review: Option<Review>,
}

/// Asks the rules and then the policy about a child. `desired` is None if it is no longer wanted. Also returns a note
/// if any plugin was called, whatever it did.
pub async fn ask(
    calls: &Arc<Calls>,
    subject: Subject,
    desired: Option<&str>,
) -> (Option<PolicyNote>, Result<Decided, Finding>) {
    let (mut chain, mut note) = (Chain::default(), None);
    let decided = async {
        let (carried, mut set_at_creation) = as_created(calls, &subject, desired).await.unzip();
        if let Some(halt) = chain.run(calls, &subject, carried.as_deref().or(desired)).await? {
            return Ok(halted(halt, &subject));
        }
        if let (None, Some(desired), Some(amended)) = (&subject.live, desired, &chain.amended) {
            let live = Object::parse(&subject.target.kind, amended).ok();
            let later = amended_with(calls, &subject, live, desired).await;
            set_at_creation = creation::note(&parse(desired), &parse(amended), &later).map(|note| note.to_string());
        }
        let review = desired.and_then(|desired| chain.review(calls, &subject.target.kind, desired));
        let desired = chain.amended.as_deref().or(carried.as_deref()).or(desired);
        let decided = decide(calls, &subject, desired, chain.health.take(), &mut note).await?;
        let decided = Decided { set_at_creation, review, ..decided };
        if !matches!(decided.decision, Decision::Recreate(..)) {
            return Ok(decided);
        }
        // A recreate loses the object as a removal does. A release, like `on-remove: keep`, is only about pruning.
        let mut removal = Chain::default();
        let halt = removal.run(calls, &subject, None).await;
        chain.notes.append(&mut removal.notes);
        removal.report_warnings(calls, &subject.target);
        let halt = halt?.filter(|halt| !matches!(halt.decision, Decision::Release));
        Ok(halt.map_or(decided, |halt| halted(halt, &subject)))
    };
    let decided: Result<Decided, Finding> = decided.await;
    chain.report_warnings(calls, &subject.target);
    let by_last_rule = || {
        let last = chain.notes.last()?;
        Some(PolicyNote { plugin: last.plugin.clone(), reason: last.reason.clone(), ..PolicyNote::default() })
    };
    let said = decided.as_ref().ok();
    let note = note.filter(|note| said.is_none_or(|it| it.call.plugin.name == note.plugin)).or_else(by_last_rule);
    let decision = said.map(|decided| decided.decision.name());
    (note.map(|note| PolicyNote { decision, rules: chain.notes, ..note }), decided)
}

/// Returns the manifest with what rules set when the child was created, and the note of that. None if they set nothing.
async fn as_created(calls: &Arc<Calls>, subject: &Subject, desired: Option<&str>) -> Option<(String, String)> {
    let (live, desired) = subject.live.as_ref().zip(desired)?;
    let note = parse(live.annotation(names::SET_AT_CREATION)?);
    let (mut manifest, as_new) = (parse(desired), amended_with(calls, subject, None, desired).await);
    let note = creation::carry_over(&note, &mut manifest, live, &as_new)?;
    intent::normalise(&mut manifest, &subject.target, subject.target.kind.looks_built_in()).ok()?;
    Some((manifest.to_string(), note.to_string()))
}

/// Returns what the rules would make of a manifest if this were the live object, up to the first that would not pass.
async fn amended_with(calls: &Arc<Calls>, subject: &Subject, live: Option<Arc<Object>>, desired: &str) -> Value {
    let mut chain = Chain::default();
    chain.run(calls, &Subject { live, ..subject.clone() }, Some(desired)).await.ok();
    parse(chain.amended.as_deref().unwrap_or(desired))
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

/// Makes the decision of a rule that ended the chain. The policy was not asked, so its memo stays, and the child is not
/// known to be healthy.
fn halted(Halt { decision, call }: Halt, subject: &Subject) -> Decided {
    let health = match &decision {
        Decision::Wait(reason) => Health::Progressing(reason.clone()),
        Decision::Refuse(reason) => Health::Failed(reason.clone()),
        _ => Health::Ready,
    };
    Decided { decision, reason: None, health, memo: subject.memo.clone(), call, set_at_creation: None, review: None }
}

async fn decide(
    calls: &Arc<Calls>,
    subject: &Subject,
    desired: Option<&str>,
    rules_health: Option<Health>,
    note: &mut Option<PolicyNote>,
) -> Result<Decided, Finding> {
    let mut policy = serving(calls, subject, desired, |_| true).await?;
    if desired.is_none() && policy.inherits_removal {
        policy = standard::standard_policy_for(calls, &policy, subject).await?.unwrap_or(policy);
    }
    let call = Context::new(calls, &policy, subject.clone(), None);
    let answer = call_policy(&call, desired).await;
    let said = answer.as_ref().ok();
    let reason = said.and_then(|answer| answer.reason.as_ref()).map(|reason| calls.reason(reason));
    *note = Some(PolicyNote {
        plugin: policy.name.clone(),
        reason: reason.clone(),
        recheck_after: said.and_then(|answer| answer.recheck_after).map(bounded),
        seen: call.snapshot(desired),
        ..PolicyNote::default()
    });
    let PolicyAnswer { mut decision, health, memo, .. } = answer?;
    let (health, wait) = match rules_health {
        Some(health) => (health, None),
        None => completed(calls, &policy, subject, health).await?,
    };
    if let Some((note, wait)) = note.as_mut().zip(wait.map(bounded)) {
        note.recheck_after = Some(note.recheck_after.map_or(wait, |own| own.min(wait)));
    }
    if let Decision::Apply(object) | Decision::Recreate(object, _) = &mut decision
        && policy.inherits_removal
    {
        standard::mark_if_kept(calls, &policy, subject, object).await?;
    }
    Ok(Decided { decision, reason, health, memo, call, set_at_creation: None, review: None })
}

/// Fills in the health that a policy leaves to the standard one. Also returns when that changes by itself.
async fn completed(
    calls: &Arc<Calls>,
    policy: &Plugin,
    subject: &Subject,
    said: Option<Health>,
) -> Result<(Health, Option<Duration>), Finding> {
    let health = match said {
        Some(health) if !calls.is_standard(policy) => return Ok((health, None)),
        Some(health) => health,
        None => standard::health(calls, policy, subject).await?,
    };
    let awaited = if matches!(health, Health::Ready) { standard::awaited_status(calls, subject).await? } else { None };
    Ok(awaited.map_or((health, None), |(health, wait)| (health, Some(wait))))
}

/// Returns a child's health: the first rule's opinion, or else the policy's.
pub async fn health(calls: &Arc<Calls>, subject: Subject) -> Result<Health, Finding> {
    if subject.live.is_none() {
        return health_of_absent(calls, &subject).await;
    }
    if let Some(health) = rules::health(calls, &subject).await? {
        return Ok(health);
    }
    let policy = serving(calls, &subject, None, |_| true).await?;
    let said = judge(calls, &policy, subject.clone()).await?;
    Ok(completed(calls, &policy, &subject, said).await?.0)
}

/// Returns the health of a child that does not exist. A policy's memo may say how it ended.
async fn health_of_absent(calls: &Arc<Calls>, subject: &Subject) -> Result<Health, Finding> {
    let missing = Health::Progressing(RawReason { code: "Missing".into(), message: "it does not exist".into() });
    if subject.memo.is_none() {
        return Ok(missing);
    }
    let policy = serving(calls, subject, None, |_| true).await?;
    Ok(judge(calls, &policy, subject.clone()).await?.unwrap_or(missing))
}

pub fn readiness(calls: &Calls, health: &Health) -> Readiness {
    match health {
        Health::Ready => Readiness::Ready,
        Health::Progressing(reason) => Readiness::Unready(calls.finding(Cause::Waiting, reason)),
        Health::Failed(reason) => Readiness::Unready(calls.finding(Cause::Unhealthy, reason)),
    }
}
