//! The policy for every kind that has none of its own: apply, and read health from the standard conditions.

mod ca_bundle;
mod pull_secrets;

use trimtab_sdk::rules::{Choice, Unasked};
use trimtab_sdk::*;

/// Built-in kinds that hold no data, with their immutable fields.
const IMMUTABLE: [(&str, &str, &[&str]); 5] = [
    ("discovery.k8s.io/v1", "EndpointSlice", &["/addressType"]),
    ("networking.k8s.io/v1", "IngressClass", &["/spec/controller"]),
    ("node.k8s.io/v1", "RuntimeClass", &["/handler"]),
    ("scheduling.k8s.io/v1", "PriorityClass", &["/value", "/preemptionPolicy"]),
    ("storage.k8s.io/v1", "StorageClass", &["/provisioner", "/parameters", "/reclaimPolicy", "/volumeBindingMode"]),
];

struct Generic;

impl Policy for Generic {
    fn describe(manifest: Manifest) -> Manifest {
        let choices = [Choice::Recreate(&IMMUTABLE.map(|(_, kind, _)| kind)), Choice::LeaveToOthers];
        manifest.policy_for("*", "*").config_schema(rules::config_schema(&choices))
    }

    fn decide(change: Change, cx: &Context) -> Result<Decision> {
        let change = ca_bundle::leave_injected(rules::leave_to_others(change, cx));
        let kind = (change.desired.text("/apiVersion"), change.desired.kind());
        let immutable = IMMUTABLE.iter().filter(|(version, name, _)| (*version, *name) == kind);
        if let Some(path) = immutable.flat_map(|(.., paths)| *paths).find(|path| change.alters(path, cx)) {
            return rules::recreate(change, cx, path, Unasked::Refuse, Propagation::Background);
        }
        match kind {
            _ if holds_others_data(&change.desired) => rules::keep_on_removal(change).apply(),
            ("v1", "ServiceAccount") => pull_secrets::keep_others(change).apply(),
            _ => change.apply(),
        }
    }

    fn remove(live: &Value, _: &Context) -> Result<Decision> {
        let stays = holds_others_data(live) && live.annotation("trimtab.dev/on-remove") != Some("delete");
        Ok(if stays { Action::Release } else { Action::Delete(Propagation::Background) }.into())
    }

    fn health(live: &Value, _: &Context) -> Result<Health> {
        Ok(Health::from_conditions(live))
    }
}

/// Deleting one of these deletes everything in it, whoever made that.
fn holds_others_data(object: &Value) -> bool {
    matches!(
        (object.text("/apiVersion"), object.kind()),
        ("v1", "Namespace" | "PersistentVolume") | ("apiextensions.k8s.io/v1", "CustomResourceDefinition")
    )
}

plugin!(policy: Generic);

#[cfg(test)]
mod tests {
    use super::*;
    use trimtab_sdk::testing::Fake;

    #[test]
    fn a_namespace_is_kept_on_removal() {
        let decision = Fake::new().decide::<Generic>(json!({"apiVersion": "v1", "kind": "Namespace"}), None).unwrap();
        let Action::Apply(namespace) = decision.action else { panic!("{decision:?}") };
        assert_eq!(namespace.annotation("trimtab.dev/on-remove"), Some("keep"));
    }
}
