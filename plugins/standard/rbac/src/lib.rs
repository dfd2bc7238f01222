//! The policy for Roles, ClusterRoles and their bindings.

use trimtab_sdk::rules::{Choice, Unasked};
use trimtab_sdk::*;

struct Rbac;

impl Policy for Rbac {
    fn describe(manifest: Manifest) -> Manifest {
        let choices = [Choice::Recreate(&["RoleBinding", "ClusterRoleBinding"]), Choice::LeaveToOthers];
        ["Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"]
            .into_iter()
            .fold(manifest, |manifest, kind| manifest.policy_for("rbac.authorization.k8s.io", kind))
            .config_schema(rules::config_schema(&choices))
    }

    fn decide(change: Change, cx: &Context) -> Result<Decision> {
        let mut change = rules::leave_to_others(change, cx);
        // Kubernetes writes the rules of an aggregated ClusterRole. Even `rules: []` would wipe them.
        if change.desired.has("/aggregationRule") {
            change.desired.unset("/rules");
        }
        if change.sets_other("/roleRef/kind") || change.sets_other("/roleRef/name") {
            return rules::recreate(change, cx, "/roleRef", Unasked::Allow, Propagation::Background);
        }
        change.apply()
    }

    fn health(_: &Value, _: &Context) -> Result<Health> {
        Ok(Health::Ready)
    }
}

plugin!(policy: Rbac);
