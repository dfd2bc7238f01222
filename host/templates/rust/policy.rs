use trimtab_sdk::*;

struct NeverScaleDown;

impl Policy for NeverScaleDown {
    fn describe(manifest: Manifest) -> Manifest {
        manifest.policy_for("apps", "Deployment")
    }

    fn decide(mut change: Change, _cx: &Context) -> Result<Decision> {
        if change.live_at("/spec/replicas").as_i64() > change.desired.int("/spec/replicas") {
            change = change.keeping("/spec/replicas").because("ScaledUp", "the higher count stays");
        }
        change.apply()
    }
}

plugin!(policy: NeverScaleDown);
