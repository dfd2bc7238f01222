use trimtab_sdk::*;

struct Budget;

impl Controller for Budget {
    fn describe(manifest: Manifest) -> Manifest {
        manifest
            .attaches_to("apps/v1", "Deployment", "example.com/budget=true")
            .manages("policy", "PodDisruptionBudget")
            .allow_empty()
    }

    fn reconcile(deployment: &Value, _cx: &Context) -> Result<Plan> {
        // A single Pod has no other to stay up in its place.
        if deployment.int("/spec/replicas").unwrap_or(1) < 2 {
            return Ok(Plan::new());
        }
        Ok(Plan::new().child(json!({
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": deployment.name()},
            "spec": {"maxUnavailable": 1, "selector": deployment.at("/spec/selector")},
        })))
    }
}

plugin!(controller: Budget);
