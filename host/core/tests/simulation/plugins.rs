//! A controller, a policy and a guard, as plain values whose calls take time.

use crate::parent;
use crate::world::World;
use async_trait::async_trait;
use serde_json::{Value, json};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use tokio::time::sleep;
use trimtab_core::model::{Kind, Propagation};
use trimtab_core::plugins::contract::{
    ControllerAnswer, Decision, Failure, Health, PolicyAnswer, RawReason, RuleAnswer, Teardown, Verdict,
};
use trimtab_core::plugins::{Answer, Call, Guest, Manifest, Origin, Plugin, Registration};

/// Returns the controller of parents, which is also the policy for every kind.
pub fn standard(world: &Arc<World>) -> Registration {
    standard_as(Standard(world.clone()))
}

/// Registers other code with the claims of [`standard`].
pub fn standard_as(guest: impl Guest + 'static) -> Registration {
    let Kind { api_version, name } = parent::kind();
    let manifest = json!({
        "policies": [{"group": "*", "kind": "*"}], "controllers": [{"apiVersion": api_version, "kind": name, "status": true}],
        "access": [{"apiGroups": ["*"], "kinds": ["*"], "verbs": ["manage", "read"]}],
    });
    register("standard", Origin::Bundled, &manifest, guest)
}

/// Returns a rule that refuses to remove the ConfigMaps in its spec's `config.names`.
pub fn guard(world: &Arc<World>, name: &str, spec: &Value) -> Registration {
    let names = serde_json::from_value(spec["config"]["names"].clone()).unwrap();
    let manifest = json!({"rules": [{"group": "", "kind": "ConfigMap"}]});
    register(name, Origin::Loaded, &manifest, Guard { world: world.clone(), names })
}

fn register(name: &str, origin: Origin, manifest: &Value, guest: impl Guest + 'static) -> Registration {
    let plugin = Plugin::native(name, Manifest::parse(&manifest.to_string()).unwrap(), guest);
    Registration::new(plugin, origin, jiff::Timestamp::UNIX_EPOCH)
}

pub fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn reason(code: &str) -> RawReason {
    RawReason { code: code.into(), message: "as the simulation wants it".into() }
}

struct Standard(Arc<World>);

#[async_trait]
impl Guest for Standard {
    async fn reconcile(&self, _: Call, parent: &str) -> Answer<ControllerAnswer> {
        let Value::Object(parent) = parse(parent) else { unreachable!() };
        let spec = &parent["spec"];
        sleep(self.0.delay(parent["metadata"]["name"].as_str()) / 4).await;
        if spec["panics"] == true {
            self.0.panics.fetch_add(1, Relaxed);
            panic!("on purpose");
        }
        if spec["stalls"] == true {
            return Ok(Err(Failure::Permanent(reason("SourceMissing"))));
        }
        let children = spec["children"].as_array().unwrap().iter().map(Value::to_string).collect();
        Ok(Ok(ControllerAnswer { children, ..ControllerAnswer::default() }))
    }

    async fn finalize(&self, _: Call, _: &str) -> Answer<Teardown> {
        Ok(Ok(Teardown::Done))
    }

    async fn decide(&self, _: Call, desired: Option<&str>, live: Option<&str>) -> Answer<PolicyAnswer> {
        let immutable = |text| parse(text)["data"]["immutable"].take();
        let decision = match (desired, live) {
            (None, _) => Decision::Delete(Propagation::Background),
            (Some(desired), Some(live)) if immutable(desired) != immutable(live) => {
                Decision::Recreate(desired.into(), Propagation::Background)
            }
            (Some(desired), _) => Decision::Apply(desired.into()),
        };
        Ok(Ok(PolicyAnswer { decision, health: Some(Health::Ready), ..PolicyAnswer::default() }))
    }
}

struct Guard {
    world: Arc<World>,
    names: Vec<Value>,
}

#[async_trait]
impl Guest for Guard {
    async fn review(&self, _: Call, desired: Option<&str>, live: Option<&str>) -> Answer<RuleAnswer> {
        let mut verdict = Verdict::Pass;
        if let (None, Some(live)) = (desired, live) {
            let name = parse(live)["metadata"]["name"].take();
            sleep(self.world.delay(name.as_str()) / 4).await;
            if self.names.contains(&name) {
                verdict = Verdict::Refuse(reason("Guarded"));
            }
        }
        Ok(Ok(RuleAnswer { verdict, ..RuleAnswer::default() }))
    }
}
