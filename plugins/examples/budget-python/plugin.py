from trimtab import Context, Controller, Manifest, Object, Plan, at, plugin


class Budget(Controller):
    def describe(self, manifest: Manifest) -> Manifest:
        return (
            manifest.attaches_to("apps/v1", "Deployment", "example.com/budget=true")
            .manages("policy", "PodDisruptionBudget")
            .allow_empty()
        )

    def reconcile(self, deployment: Object, cx: Context) -> Plan:
        # A single Pod has no other to stay up in its place.
        if at(deployment, "/spec/replicas", 1) < 2:
            return Plan()
        budget = {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": deployment["metadata"]["name"]},
            "spec": {"maxUnavailable": 1, "selector": deployment["spec"]["selector"]},
        }
        return Plan(children=[budget])


plugin("budget-python", version="0.1.0", controller=Budget())
