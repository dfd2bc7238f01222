//! The policy for Deployments.

use trimtab_sdk::rules::{Choice, Unasked};
use trimtab_sdk::*;

struct Deployment;

impl Policy for Deployment {
    fn describe(manifest: Manifest) -> Manifest {
        let choices = [Choice::Replicas, Choice::Recreate(&["Deployment"]), Choice::LeaveToOthers];
        rules::reads_autoscalers(manifest)
            .policy_for("apps", "Deployment")
            .config_schema(rules::config_schema(&choices))
            .access(Access::to("apps", "Deployment", &[Verb::Patch]))
    }

    fn decide(mut change: Change, cx: &Context) -> Result<Decision> {
        // An exported manifest has this, and the Deployment controller would fight over it.
        change.desired.unset("/metadata/annotations/deployment.kubernetes.io~1revision");
        let change = rules::keep_scaled_replicas(rules::leave_to_others(change, cx), cx)?;
        let change = rules::align_service_account(change, cx, "/spec/template/spec");
        if change.differs("/spec/selector") {
            return rules::recreate(change, cx, "/spec/selector", Unasked::Refuse, Propagation::Background);
        }
        rules::end_rolling_updates(&change, "/spec/strategy").map_or_else(|| change.apply(), Ok)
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
