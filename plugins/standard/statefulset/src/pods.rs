//! Replaces the Pods that Kubernetes does not: stale ones under `OnDelete`, and those that a recreate left unfit.

use crate::claims;
use trimtab_sdk::*;

const TEMPLATE: &str = "/spec/template";
const STAMP: &str = "trimtab.dev/pod-template";
const MAX_UNAVAILABLE: &str = "trimtab.dev/max-unavailable";

/// Records the template that the parent gives, so that no Pod is evicted before that one is applied.
pub fn stamp(mut change: Change) -> Change {
    let fingerprint = rules::fingerprint(change.desired.at(TEMPLATE));
    change.desired.annotate(STAMP, &fingerprint);
    change
}

pub fn is_on_delete(set: &Value) -> bool {
    set.text("/spec/updateStrategy/type") == "OnDelete"
}

/// How many Pods are evicted at a time. A share is rounded down, but not to none.
pub fn batch_size(set: &Value, cx: &Context) -> Result<usize> {
    let config = cx.config();
    let configured = config.get("maxUnavailable").map_or("1".into(), Value::to_string);
    let text = set.annotation(MAX_UNAVAILABLE).unwrap_or(configured.trim_matches('"'));
    let invalid =
        |_| Error::permanent("InvalidChild", format!("{MAX_UNAVAILABLE} is {text:?}, not a count or a percentage"));
    let number: usize = text.strip_suffix('%').unwrap_or(text).parse().map_err(invalid)?;
    Ok(if text.ends_with('%') && number > 0 { (replicas(set).saturating_mul(number) / 100).max(1) } else { number })
}

/// Applies the set and, once that is done, evicts the next batch.
pub fn roll(change: Change, cx: &Context) -> Result<Decision> {
    let (size, recreated) = (batch_size(&change.desired, cx)?, cx.memo());
    let Some(set) = change.live.as_ref().filter(|_| size > 0) else { return change.apply() };
    let has_old_revisions = is_on_delete(set) && set.int("/status/updatedReplicas").unwrap_or(0) < replicas(set) as i64;
    if !has_old_revisions && recreated.is_none() {
        return change.apply();
    }
    let pods = pods_of(set, cx)?;
    let is_observed = set.int("/status/observedGeneration") >= set.int("/metadata/generation");
    let stale: Vec<&Value> = pods.iter().filter(|pod| is_observed && is_stale(pod, set)).collect();
    let is_done = is_observed && stale.is_empty() && pods.len() >= replicas(set) && pods.iter().all(is_ready);
    let batch = next_batch(set, &pods, &stale, size.min(crate::MOST_STEPS));

    let mut decision = if !batch.is_empty() && is_applied(&change, cx) {
        let evictions = batch.into_iter().map(|pod| Step::Evict(ObjectRef::of(pod)));
        Decision::prepare(evictions).because("RollingOut", format!("Pods still to replace: {}", stale.len()))
    } else if is_done {
        change.apply()?
    } else {
        let obstacle = match pods.iter().find(|pod| !is_ready(pod)) {
            Some(pod) => format!("Pod {} is not ready", pod.name()),
            None => format!("{} of {} Pods exist", pods.len(), replicas(set)),
        };
        let health = Health::progressing("RollingOut", format!("{obstacle}; still to replace: {}", stale.len()));
        change.apply()?.with_health(health)
    };
    decision.memo = recreated.filter(|_| !is_done);
    Ok(decision)
}

fn next_batch<'a>(set: &Value, pods: &[Value], stale: &[&'a Value], size: usize) -> Vec<&'a Value> {
    if pods.iter().any(Value::is_terminating) {
        return Vec::new();
    }
    // One that is down already costs nothing, and may be what the new template is meant to mend.
    if !pods.iter().all(is_ready) {
        return stale.iter().copied().filter(|pod| !is_ready(pod)).take(size).collect();
    }
    // Kubernetes gets no further than the first Pod that lacks a claim, so it would not bring back a later one.
    if let Some(first) = stale.iter().find(|pod| lacks_a_claim(pod, set)) {
        let before = pods.iter().filter(|pod| ordinal(pod) < ordinal(first)).count() as i64;
        let has_no_gap = ordinal(first) == set.int("/spec/ordinals/start").unwrap_or(0) + before;
        return if has_no_gap { vec![first] } else { Vec::new() };
    }
    let is_whole = pods.len() == replicas(set) && set.int("/status/availableReplicas") >= Some(pods.len() as i64);
    stale.iter().copied().rev().take(if is_whole { size } else { 0 }).collect()
}

/// Whether a new Pod would be as the parent wants it. Admission may change the template; a person's edit is undone first.
fn is_applied(change: &Change, cx: &Context) -> bool {
    let edits_pods = |manager: &Value| {
        !manager.text("/manager").starts_with("trimtab") && manager.has("/fieldsV1/f:spec/f:template/f:spec")
    };
    let is_edited = change.sets_other(TEMPLATE) && cx.managed_fields().items("").iter().any(edits_pods);
    change.live.as_ref().and_then(|set| set.annotation(STAMP)) == change.desired.annotation(STAMP)
        && !change.sets_other("/spec/replicas")
        && !change.switches("/spec/updateStrategy/type", "RollingUpdate")
        && !is_edited
}

/// In the order of their ordinals.
fn pods_of(set: &Value, cx: &Context) -> Result<Vec<Value>> {
    let query = Query::new("v1", "Pod")
        .within(set.namespace().unwrap_or_default())
        .labelled("statefulset.kubernetes.io/pod-name")
        .with_field("/metadata/ownerReferences/*/uid", set.text("/metadata/uid"));
    let mut pods = cx.list(&query)?;
    pods.sort_unstable_by_key(ordinal);
    Ok(pods)
}

fn is_stale(pod: &Value, set: &Value) -> bool {
    (is_on_delete(set) && pod.label("controller-revision-hash") != Some(set.text("/status/updateRevision")))
        || pod.text("/spec/subdomain") != set.text("/spec/serviceName")
        || lacks_a_claim(pod, set)
}

fn lacks_a_claim(pod: &Value, set: &Value) -> bool {
    let claims = pod.all("/spec/volumes/*/persistentVolumeClaim/claimName");
    let mut wanted = set.items(claims::TEMPLATES).iter().map(|template| format!("{}-{}", template.name(), pod.name()));
    wanted.any(|name| !claims.iter().any(|claim| **claim == name))
}

fn is_ready(pod: &Value) -> bool {
    !pod.is_terminating() && pod.condition("Ready").is_some_and(|ready| ready.text("/status") == "True")
}

fn ordinal(pod: &Value) -> i64 {
    pod.name().rsplit('-').next().and_then(|digits| digits.parse().ok()).unwrap_or(0)
}

fn replicas(set: &Value) -> usize {
    set.int("/spec/replicas").and_then(|count| count.try_into().ok()).unwrap_or(1)
}
