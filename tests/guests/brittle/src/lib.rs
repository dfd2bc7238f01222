//! A test guest that stands for a bad release: a policy for Deployments that traps on the one named `odd`.

use trimtab_sdk::*;

struct Brittle;

impl Policy for Brittle {
    fn describe(manifest: Manifest) -> Manifest {
        manifest.policy_for("apps", "Deployment").config_schema(json!({"type": "object"}))
    }

    fn decide(change: Change, _: &Context) -> Result<Decision> {
        assert!(change.desired.text("/metadata/name") != "odd", "nobody thought of this one");
        change.apply()
    }
}

plugin!(policy: Brittle);
