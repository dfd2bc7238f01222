//! Three ordinary rules on Deployments, for the benchmark. Its config's `rule` picks one.

use trimtab_sdk::*;

struct HouseRules;

impl Rule for HouseRules {
    fn describe(manifest: Manifest) -> Manifest {
        manifest.rule_for("apps", "Deployment").config_schema(json!({"type": "object"}))
    }

    fn adjust(change: Change, cx: &Context) -> Result<Verdict> {
        let replicas = change.desired.int("/spec/replicas").unwrap_or(1);
        let is_unpinned = |image: &&Value| image.text("").ends_with(":latest");
        match cx.config().text("/rule") {
            "at-least-two" => change.setting("/spec/replicas", replicas.max(2)).pass(),
            "team-label" => change.setting("/metadata/labels/team", "shop").pass(),
            _ if change.desired.all("/spec/template/spec/containers/*/image").iter().any(is_unpinned) => {
                Ok(Verdict::refuse("Unpinned", "an image has the tag latest"))
            }
            _ => Ok(Verdict::pass()),
        }
    }
}

plugin!(rule: HouseRules);
