//! The policy for Deployments.

use trimtab_sdk::*;

struct Deployment;

impl Policy for Deployment {
    fn describe(manifest: Manifest) -> Manifest {
        manifest.policy_for("apps", "Deployment").reads("autoscaling", "HorizontalPodAutoscaler")
    }

    fn decide(change: Change, cx: &Context) -> Result<Decision> {
        rules::keep_scaled_replicas(change, cx)?.apply()
    }

    fn health(live: &Value, _: &Context) -> Result<Health> {
        Ok(rules::deployment_health(live))
    }
}

plugin!(policy: Deployment);

#[cfg(test)]
mod tests {
    use super::*;
    use trimtab_sdk::testing::Fake;

    fn web(replicas: i64) -> Value {
        json!({"kind": "Deployment", "metadata": {"namespace": "shop", "name": "web"}, "spec": {"replicas": replicas}})
    }

    #[test]
    fn the_parents_count_holds_until_an_autoscaler_targets_the_deployment() {
        let hpa = json!({
            "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"namespace": "shop"},
            "spec": {"scaleTargetRef": {"kind": "Deployment", "name": "web"}},
        });
        let decide = |fake: Fake| fake.decide::<Deployment>(web(2), Some(web(5))).unwrap().action;
        assert_eq!(decide(Fake::new()), Action::Apply(web(2)));
        assert_eq!(decide(Fake::new().with_object(hpa)), Action::Apply(web(5)));
    }
}
