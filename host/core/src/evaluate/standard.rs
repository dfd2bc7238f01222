//! What a policy leaves unsaid about health or removal, the standard policy for the kind says.

use super::calls::Calls;
use super::context::{Context, Subject};
use super::policy_calls::{call_policy, judge, serving};
use crate::finding::Finding;
use crate::model::names;
use crate::plugins::contract::{Decision, Health, RawReason};
use crate::plugins::{Origin, Plugin};
use serde_json::{Map, Value, json};
use std::sync::Arc;
use std::time::Duration;

const STATUS_TIMEOUT: Duration = Duration::from_secs(30);

/// Returns the policy that would serve the object if none were loaded. None if that is the same code.
pub async fn standard_policy_for(
    calls: &Calls,
    policy: &Plugin,
    subject: &Subject,
) -> Result<Option<Arc<Plugin>>, Finding> {
    if calls.is_standard(policy) {
        return Ok(None);
    }
    let standard = serving(calls, subject, None, |registration| registration.origin != Origin::Loaded).await?;
    Ok(Some(standard).filter(|standard| standard.digest != policy.digest))
}

pub async fn health(calls: &Arc<Calls>, policy: &Plugin, subject: &Subject) -> Result<Health, Finding> {
    let (Some(_), Some(standard)) = (&subject.live, standard_policy_for(calls, policy, subject).await?) else {
        return Ok(Health::Ready);
    };
    Ok(judge(calls, &standard, Subject { memo: None, ..subject.clone() }).await?.unwrap_or_default())
}

/// Returns the health of a custom resource that has no status yet, which is not ready. Some kinds never get one, so it
/// also returns how much longer to wait.
pub async fn awaited_status(calls: &Calls, subject: &Subject) -> Result<Option<(Health, Duration)>, Finding> {
    let (kind, Some(live)) = (&subject.target.kind, &subject.live) else { return Ok(None) };
    let age = |created| Duration::try_from(subject.now.duration_since(created)).unwrap_or_default();
    let left = live.meta.creation_timestamp.and_then(|created| STATUS_TIMEOUT.checked_sub(age(created)));
    let Some(left) = left.filter(|_| kind.may_be_custom() && live.status().as_object().is_none_or(Map::is_empty))
    else {
        return Ok(None);
    };
    let is_awaited =
        calls.ports.reads.kind_info(kind).await?.has_status && !calls.ports.server.is_built_in(kind).await?;
    let reason = RawReason { code: "NoStatus".into(), message: "its controller has not given it a status yet".into() };
    Ok(is_awaited.then_some((Health::Progressing(reason), left)))
}

/// Adds `on-remove: keep` where the standard policy would, as for a PersistentVolumeClaim. Without that mark the
/// garbage collector would take the object, and no policy would be asked.
pub async fn mark_if_kept(
    calls: &Arc<Calls>,
    policy: &Plugin,
    subject: &Subject,
    text: &mut String,
) -> Result<(), Finding> {
    let Some(standard) = standard_policy_for(calls, policy, subject).await? else { return Ok(()) };
    let parse = |text: &str| serde_json::from_str::<Value>(text).ok().filter(Value::is_object);
    let on_remove = |object: &Value| object["metadata"]["annotations"][names::ON_REMOVE].clone();
    let Some(mut object) = parse(text).filter(|object| on_remove(object).is_null()) else { return Ok(()) };
    let as_new = Context::new(calls, &standard, Subject { live: None, memo: None, ..subject.clone() }, None);
    if let Decision::Apply(theirs) = call_policy(&as_new, Some(text)).await?.decision
        && parse(&theirs).is_some_and(|theirs| on_remove(&theirs) == "keep")
    {
        json_patch::merge(&mut object, &json!({"metadata": {"annotations": {names::ON_REMOVE: "keep"}}}));
        *text = object.to_string();
    }
    Ok(())
}
