//! An example policy: every Deployment runs a fixed number of replicas, whatever its parent or an autoscaler says.

use trimtab_sdk::*;

pub struct PinnedReplicas;

impl Policy for PinnedReplicas {
    fn describe(manifest: Manifest) -> Manifest {
        let replicas = json!({"type": "integer", "minimum": 0, "default": 3});
        let schema = json!({"type": "object", "properties": {"replicas": replicas}, "additionalProperties": false});
        manifest.policy_for("apps", "Deployment").config_schema(schema)
    }

    fn decide(change: Change, cx: &Context) -> Result<Decision> {
        let replicas = cx.config().int("/replicas").unwrap_or(3);
        change
            .setting("/spec/replicas", replicas)
            .because("Pinned", format!("replicas are pinned to {replicas}"))
            .apply()
    }

    fn health(live: &Value, _: &Context) -> Result<Health> {
        Ok(rules::deployment_health(live))
    }
}

plugin!(policy: PinnedReplicas);

#[cfg(test)]
mod tests {
    use super::*;
    use trimtab_sdk::testing::Fake;

    #[test]
    fn the_pinned_count_beats_the_parents() {
        let decision = Fake::new().decide::<PinnedReplicas>(json!({"spec": {"replicas": 9}}), None).unwrap();
        assert_eq!(decision.action, Action::Apply(json!({"spec": {"replicas": 3}})));
    }
}
