//! The policy for every kind that has none of its own: apply, and read health from the standard conditions.

use trimtab_sdk::*;

struct Generic;

impl Policy for Generic {
    fn describe(manifest: Manifest) -> Manifest {
        manifest.policy_for("*", "*")
    }

    fn decide(mut change: Change, _: &Context) -> Result<Decision> {
        if holds_other_objects(&change.desired) && change.desired.annotation("trimtab.dev/on-remove").is_none() {
            change.desired.annotate("trimtab.dev/on-remove", "keep");
        }
        change.apply()
    }
}

/// Deleting one of these deletes everything in it, whoever made that.
fn holds_other_objects(object: &Value) -> bool {
    matches!(
        (object.text("/apiVersion"), object.kind()),
        ("v1", "Namespace") | ("apiextensions.k8s.io/v1", "CustomResourceDefinition")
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
