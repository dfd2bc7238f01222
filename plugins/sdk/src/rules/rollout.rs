//! Whether a workload is fully rolled out.

use crate::{Health, Json, Value};

/// Ready once every replica of a Deployment is up to date and available, and no older one is left.
pub fn deployment_health(live: &Value) -> Health {
    if live.int("/status/observedGeneration") < live.int("/metadata/generation") {
        return Health::progressing("RollingOut", "the rollout has not started");
    }
    let progress = live.condition("Progressing").unwrap_or(&Value::Null);
    if progress.text("/reason") == "ProgressDeadlineExceeded" {
        return Health::failed("ProgressDeadlineExceeded", progress.text("/message"));
    }
    let wanted = live.int("/spec/replicas").unwrap_or(1);
    let count = |field: &str| live.at("/status")[field].as_i64().unwrap_or(0);
    let message = match (count("updatedReplicas"), count("replicas"), count("availableReplicas")) {
        (updated, _, _) if updated < wanted => format!("{updated} of {wanted} replicas are up to date"),
        (updated, total, _) if total > updated => format!("{} old replicas are left", total - updated),
        (_, _, available) if available < wanted => format!("{available} of {wanted} replicas are available"),
        _ => return Health::Ready,
    };
    match live.condition("ReplicaFailure").filter(|failure| failure.text("/status") == "True") {
        Some(failure) => Health::progressing("ReplicaFailure", failure.text("/message")),
        None => Health::progressing("RollingOut", message),
    }
}
