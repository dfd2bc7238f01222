//! The policy for ConfigMaps.

use trimtab_sdk::rules::Choice;
use trimtab_sdk::*;

struct ConfigMap;

impl Policy for ConfigMap {
    fn describe(manifest: Manifest) -> Manifest {
        let choices = [Choice::Merge, Choice::Recreate(&["ConfigMap"]), Choice::LeaveToOthers];
        rules::reads_pods_on_removal(manifest)
            .policy_for("", "ConfigMap")
            .config_schema(rules::config_schema(&choices))
            .access(Access::to("", "ConfigMap", &[Verb::Patch]))
    }

    fn decide(change: Change, cx: &Context) -> Result<Decision> {
        let injected = injected_keys(&change.desired);
        let change = injected.iter().copied().fold(rules::leave_to_others(change, cx), Change::leaving);
        rules::merge_data(change, cx, injected)
    }

    fn remove(live: &Value, cx: &Context) -> Result<Decision> {
        rules::delete_unless_in_use(live, cx)
    }

    fn health(_: &Value, _: &Context) -> Result<Health> {
        Ok(Health::Ready)
    }
}

/// The CA bundles that the ConfigMap asks OpenShift to fill in.
fn injected_keys(object: &Value) -> &'static [&'static str] {
    if object.annotation("service.beta.openshift.io/inject-cabundle") == Some("true") {
        &["/data/service-ca.crt"]
    } else if object.label("config.openshift.io/inject-trusted-cabundle") == Some("true") {
        &["/data/ca-bundle.crt"]
    } else {
        &[]
    }
}

plugin!(policy: ConfigMap);
