//! The policy for DaemonSets.

use trimtab_sdk::rules::{Choice, Unasked};
use trimtab_sdk::*;

struct DaemonSet;

impl Policy for DaemonSet {
    fn describe(manifest: Manifest) -> Manifest {
        let choices = [Choice::Recreate(&["DaemonSet"]), Choice::LeaveToOthers];
        manifest.policy_for("apps", "DaemonSet").config_schema(rules::config_schema(&choices))
    }

    fn decide(change: Change, cx: &Context) -> Result<Decision> {
        let mut change = rules::align_service_account(rules::leave_to_others(change, cx), cx, "/spec/template/spec");
        // An exported manifest has this, and the API server counts it up by itself.
        change.desired.unset("/metadata/annotations/deprecated.daemonset.template.generation");
        if change.differs("/spec/selector") {
            return rules::recreate(change, cx, "/spec/selector", Unasked::Refuse, Propagation::Background);
        }
        change.apply()
    }

    fn health(live: &Value, _: &Context) -> Result<Health> {
        Ok(rules::daemon_set_health(live))
    }
}

plugin!(policy: DaemonSet);
