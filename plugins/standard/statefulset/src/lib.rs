//! The policy for StatefulSets. An immutable field is changed by recreating the set around its running Pods.

mod claims;
mod pods;

use trimtab_sdk::rules::{Choice, Unasked};
use trimtab_sdk::*;

/// The host limits the steps of one decision, and asks again for the rest.
const MOST_STEPS: usize = 100;

struct StatefulSet;

impl Policy for StatefulSet {
    fn describe(manifest: Manifest) -> Manifest {
        let mut schema =
            rules::config_schema(&[Choice::Replicas, Choice::Recreate(&["StatefulSet"]), Choice::LeaveToOthers]);
        schema.set(
            "/properties/maxUnavailable",
            json!({"type": ["integer", "string"], "minimum": 0, "pattern": "^[0-9]{1,3}%$"}),
        );
        rules::reads_autoscalers(manifest)
            .policy_for("apps", "StatefulSet")
            .config_schema(schema)
            .access(Access::to("apps", "StatefulSet", &[Verb::Patch]))
            .access(Access::to("", "Pod", &[Verb::Read, Verb::Evict]))
            .access(Access::to("", "PersistentVolumeClaim", &[Verb::Read, Verb::Patch]))
            .access(Access::to("storage.k8s.io", "StorageClass", &[Verb::Read]).cluster_wide())
    }

    fn decide(change: Change, cx: &Context) -> Result<Decision> {
        let change = claims::stamp(pods::stamp(change));
        let change = rules::keep_scaled_replicas(rules::leave_to_others(change, cx), cx)?;
        let change = rules::align_service_account(change, cx, "/spec/template/spec");
        let decision = if change.differs("/spec/selector") {
            replace_with_pods(change, cx)?
        } else if let Some((path, unasked)) = immutable_change(&change) {
            replace(change, cx, path, unasked, Propagation::Orphan)?
        } else if let Some(step) = rules::end_rolling_updates(&change, "/spec/updateStrategy") {
            step
        } else {
            return pods::roll(change, cx);
        };
        // The memo of a recreate stays until the Pods that it left behind are replaced.
        Ok(match cx.memo() {
            Some(memo) if decision.memo.is_none() => decision.with_memo(memo),
            _ => decision,
        })
    }

    fn health(live: &Value, cx: &Context) -> Result<Health> {
        // Pods that are left for a person to delete count as those below a partition do.
        if pods::is_on_delete(live) && matches!(pods::batch_size(live, cx), Ok(0)) {
            let mut partitioned = live.clone();
            partitioned.set("/spec/updateStrategy/rollingUpdate/partition", i32::MAX);
            return Ok(rules::stateful_set_health(&partitioned));
        }
        Ok(rules::stateful_set_health(live))
    }
}

fn immutable_change(change: &Change) -> Option<(&'static str, Unasked)> {
    let mut fields = [("/spec/serviceName", ""), ("/spec/podManagementPolicy", "OrderedReady")].into_iter();
    claims::immutable_change(change).or_else(|| {
        fields.find(|(path, default)| change.switches(path, default)).map(|(path, _)| (path, Unasked::Allow))
    })
}

fn replace(change: Change, cx: &Context, path: &str, unasked: Unasked, pods: Propagation) -> Result<Decision> {
    let resize = claims::resize(&change, cx)?;
    let decision = rules::recreate(change, cx, path, unasked, pods)?;
    // Growing cannot be undone, so it happens only where the recreate may follow.
    Ok(resize.filter(|_| matches!(decision.action, Action::Recreate(..))).unwrap_or(decision))
}

/// A set with another selector could not adopt the old Pods, and their names would be in its way.
fn replace_with_pods(change: Change, cx: &Context) -> Result<Decision> {
    if change.live_at("/spec/persistentVolumeClaimRetentionPolicy/whenDeleted") == "Delete" {
        let message = "spec.selector cannot be changed in place, and deleting the set would delete its claims; \
            first set persistentVolumeClaimRetentionPolicy.whenDeleted to Retain";
        return Ok(Decision::refuse("RecreateRefused", message));
    }
    replace(change, cx, "/spec/selector", Unasked::Refuse, Propagation::Foreground)
}

plugin!(policy: StatefulSet);
