//! Copies a Secret into the namespaces that a selector picks.
//!
//! Whoever may create a Reflection can read any Secret, which is why the kind is cluster-scoped.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trimtab_sdk::*;

const API_VERSION: &str = "examples.trimtab.dev/v1";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Spec {
    /// The Secret to copy.
    source: Source,
    /// The namespaces that get a copy, as `kubectl --selector` takes it.
    #[schemars(pattern("[a-z0-9]"))]
    namespace_selector: String,
}

#[derive(Deserialize, JsonSchema)]
struct Source {
    namespace: String,
    name: String,
}

#[derive(Serialize, JsonSchema)]
struct Status {
    /// How many namespaces are selected.
    namespaces: usize,
}

struct Reflector;

impl Controller for Reflector {
    fn describe(manifest: Manifest) -> Manifest {
        manifest
            .defines(Definition::of::<Spec, Status>(API_VERSION, "Reflection").cluster_scoped())
            .controls(API_VERSION, "Reflection")
            .access(Access::to("", "Namespace", &[Verb::Read]).cluster_wide())
            .access(Access::to("", "Secret", &[Verb::Read, Verb::Manage]).cluster_wide())
            // A copy is revoked however the others fare, and even if it is the last.
            .prune(Prune::AtOnce)
            .allow_empty()
    }

    fn reconcile(reflection: &Value, cx: &Context) -> Result<Plan> {
        let Spec { source, namespace_selector } = reflection.parse("/spec")?;
        let selected = cx.list(&Query::new("v1", "Namespace").labelled(namespace_selector))?;
        let usable = selected.iter().filter(|it| !it.is_terminating() && it.name() != source.namespace);
        let namespaces = Vec::from_iter(usable.map(Json::name));
        let plan = Plan::new().with_status(json!(Status { namespaces: namespaces.len() }));

        if let Some(secret) = cx.get(&ObjectRef::new("v1", "Secret", &source.name).within(&source.namespace))? {
            return Ok(plan.children(namespaces.iter().map(|namespace| copy(&secret, namespace))));
        }
        // The source may be on its way back, so the copies that are still selected stay.
        let copies = cx.children()?.into_iter().map(|child| child.target);
        let staying = copies.filter(|copy| copy.namespace.as_deref().is_some_and(|it| namespaces.contains(&it)));
        let missing = format!("the Secret {}/{} does not exist", source.namespace, source.name);
        Ok(staying.fold(plan, Plan::keep).waiting("SourceMissing", missing))
    }
}

fn copy(secret: &Value, namespace: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": namespace, "name": secret.name()},
        "type": secret["type"], "data": secret["data"],
    })
}

plugin!(controller: Reflector);
