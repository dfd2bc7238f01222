//! How a workload rolls out, and whether it is done.

use crate::{Change, Decision, Health, Json, ObjectRef, Step, Value, json};

/// Ready once every replica of a Deployment is up to date and available, and no older one is left.
pub fn deployment_health(live: &Value) -> Health {
    if let Some(health) = unobserved(live) {
        return health;
    }
    let progress = live.condition("Progressing").unwrap_or(&Value::Null);
    if progress.text("/reason") == "ProgressDeadlineExceeded" {
        return Health::failed("ProgressDeadlineExceeded", progress.text("/message"));
    }
    let wanted = live.int("/spec/replicas").unwrap_or(1);
    let count = |field| count(live, field);
    let message = match (count("updatedReplicas"), count("replicas"), count("availableReplicas")) {
        (updated, _, _) if updated < wanted => format!("{updated} of {wanted} replicas are up to date"),
        (updated, total, _) if total > updated => format!("{} old replicas are left", total - updated),
        (_, _, available) if available < wanted => format!("{available} of {wanted} replicas are available"),
        _ => return Health::Ready,
    };
    match live.condition("ReplicaFailure").filter(|failure| failure.text("/status") == "True") {
        Some(failure) => Health::progressing("ReplicaFailure", failure.text("/message")),
        None if live.flag("/spec/paused") => Health::progressing("RolloutPaused", format!("it is paused; {message}")),
        None => Health::progressing("RollingOut", message),
    }
}

/// Ready once every replica of a StatefulSet is available, and those from its partition on are up to date.
pub fn stateful_set_health(live: &Value) -> Health {
    let wanted = live.int("/spec/replicas").unwrap_or(1);
    let to_update = wanted - live.int("/spec/updateStrategy/rollingUpdate/partition").unwrap_or(0);
    let [total, updated, available] = ["replicas", "updatedReplicas", "availableReplicas"].map(|it| count(live, it));
    unobserved(live).unwrap_or_else(|| match total - wanted {
        extra if extra > 0 => Health::progressing("RollingOut", format!("{extra} surplus replicas are left")),
        _ => progress(wanted, available, updated, to_update),
    })
}

/// Ready once a DaemonSet's Pod is available on every node, and up to date unless its strategy is `OnDelete`.
pub fn daemon_set_health(live: &Value) -> Health {
    let [wanted, updated, available] =
        ["desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable"].map(|it| count(live, it));
    let to_update = if live.text("/spec/updateStrategy/type") == "OnDelete" { 0 } else { wanted };
    unobserved(live).unwrap_or_else(|| progress(wanted, available, updated, to_update))
}

/// The step that lets the strategy at this path leave `RollingUpdate`. The API server refuses that while the
/// defaulted `rollingUpdate` stays, and no apply can remove it. The plugin must ask to patch the kind.
pub fn end_rolling_updates(change: &Change, path: &str) -> Option<Decision> {
    let (wanted, present) = (change.desired.at(path), change.live_at(path));
    if matches!(wanted.text("/type"), "" | "RollingUpdate")
        || wanted.has("/rollingUpdate")
        || !present.has("/rollingUpdate")
    {
        return None;
    }
    let mut patch = Value::Null;
    patch.set(path, json!({"type": wanted["type"], "rollingUpdate": null}));
    let step = Step::Patch(ObjectRef::of(&change.desired), patch);
    Some(Decision::prepare([step]).because("StrategyChanged", format!("the strategy becomes {}", wanted.text("/type"))))
}

fn unobserved(live: &Value) -> Option<Health> {
    (live.int("/status/observedGeneration") < live.int("/metadata/generation"))
        .then(|| Health::progressing("RollingOut", "the rollout has not started"))
}

fn count(live: &Value, field: &str) -> i64 {
    live.at("/status")[field].as_i64().unwrap_or(0)
}

fn progress(wanted: i64, available: i64, updated: i64, to_update: i64) -> Health {
    if available >= wanted && updated >= to_update {
        return Health::Ready;
    }
    Health::progressing("RollingOut", format!("{available} of {wanted} Pods are available, and {updated} up to date"))
}
