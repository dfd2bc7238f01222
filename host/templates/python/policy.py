from trimtab import Change, Context, Decision, Manifest, Policy, at, plugin


class NeverScaleDown(Policy):
    def describe(self, manifest: Manifest) -> Manifest:
        return manifest.policy_for("apps", "Deployment")

    def decide(self, change: Change, cx: Context) -> Decision:
        if at(change.live, "/spec/replicas", 0) > at(change.desired, "/spec/replicas", 0):
            change.keeping("/spec/replicas").because("ScaledUp", "the higher count stays")
        return change.apply()


plugin("my-plugin", version="0.1.0", policy=NeverScaleDown())
