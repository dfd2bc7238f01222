from trimtab import Change, Context, Manifest, Rule, Verdict, at, plugin


class AtLeastTwo(Rule):
    def describe(self, manifest: Manifest) -> Manifest:
        return manifest.rule_for("apps", "Deployment")

    def adjust(self, change: Change, cx: Context) -> Verdict:
        replicas = at(change.desired, "/spec/replicas", 1)
        return change.setting("/spec/replicas", max(replicas, 2)).pass_()


plugin("my-plugin", version="0.1.0", rule=AtLeastTwo())
