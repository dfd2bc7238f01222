use trimtab_sdk::*;

struct AtLeastTwo;

impl Rule for AtLeastTwo {
    fn describe(manifest: Manifest) -> Manifest {
        manifest.rule_for("apps", "Deployment")
    }

    fn adjust(change: Change, _: &Context) -> Result<Verdict> {
        let replicas = change.desired.int("/spec/replicas").unwrap_or(1);
        change.setting("/spec/replicas", replicas.max(2)).pass()
    }
}

plugin!(rule: AtLeastTwo);
