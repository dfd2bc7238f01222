//! Trimtab's CustomResourceDefinitions, generated from its types. The chart has a copy in `host/crds`.

mod bundle;

use crate::model::{drop_nulls, manifests, names};
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, generate::SchemaSettings};
use serde_json::{Value, json};

const READY: &str = r#".status.conditions[?(@.type=="Ready")]"#;

/// As `trimtab crds` prints them.
pub fn to_yaml() -> anyhow::Result<String> {
    Ok([manifests::to_yaml(&bundle())?, manifests::to_yaml(&plugin())?].join("---\n"))
}

fn bundle() -> Value {
    let schema = schema_of::<bundle::Spec, bundle::Status>("A list of manifests that Trimtab keeps applied.");
    crd("Bundle", "Namespaced", schema, Vec::new())
}

fn plugin() -> Value {
    let description = "A WebAssembly plugin that every Trimtab host in the cluster runs.";
    let mut schema = schema_of::<crate::plugins::Spec, crate::rollout::status::Status>(description);
    schema["required"] = json!(["spec"]);
    // The name becomes part of finalizers and annotations.
    let name = json!({"type": "string", "maxLength": 63, "pattern": "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"});
    schema["properties"]["metadata"] = json!({"type": "object", "properties": {"name": name}});
    let columns = vec![
        column("Kinds", "string", ".status.active.kinds.summary"),
        column("Version", "string", ".status.active.version"),
        column("Candidate", "string", ".status.candidate.mode"),
        column("Agreed", "integer", ".status.candidate.agreed"),
        column("Differed", "integer", ".status.candidate.differed"),
        column("Failed", "integer", ".status.candidate.failed"),
        wide_column("Digest", ".status.active.digest"),
    ];
    crd("Plugin", "Cluster", schema, columns)
}

fn crd(kind: &str, scope: &str, schema: Value, own_columns: Vec<Value>) -> Value {
    let (singular, plural) = (kind.to_lowercase(), kind.to_lowercase() + "s");
    let first =
        [column("Ready", "string", &format!("{READY}.status")), column("Reason", "string", &format!("{READY}.reason"))];
    let last =
        [wide_column("Message", &format!("{READY}.message")), column("Age", "date", ".metadata.creationTimestamp")];
    let version = json!({
        "name": names::API_VERSION.split('/').next_back(), "served": true, "storage": true, "subresources": {"status": {}},
        "additionalPrinterColumns": first.into_iter().chain(own_columns).chain(last).collect::<Vec<_>>(),
        "schema": {"openAPIV3Schema": schema},
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{}", names::GROUP)},
        "spec": {
            "group": names::GROUP, "scope": scope, "versions": [version],
            "names": {"kind": kind, "plural": plural, "singular": singular, "categories": ["trimtab"]},
        },
    })
}

fn column(name: &str, kind: &str, path: &str) -> Value {
    json!({"name": name, "type": kind, "jsonPath": path})
}

/// For `kubectl get -o wide`.
fn wide_column(name: &str, path: &str) -> Value {
    json!({"name": name, "type": "string", "jsonPath": path, "priority": 1})
}

fn schema_of<Spec: JsonSchema, Status: JsonSchema>(description: &str) -> Value {
    let mut settings = SchemaSettings::draft07().with_transform(RecursiveTransform(make_structural));
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    let mut generator = settings.into_generator();
    let (spec, mut status) = (generator.root_schema_for::<Spec>(), generator.root_schema_for::<Status>());
    // Until the host has seen it, kstatus must not take a new object for a ready one.
    status.insert("default".into(), json!({"observedGeneration": -1}));
    json!({"description": description, "type": "object", "properties": {"spec": spec, "status": status}})
}

/// From JSON Schema to the part of it that the API server takes. It prunes unknown fields and nulls by itself.
fn make_structural(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, value| match &**keyword {
        "title" => false,
        "additionalProperties" => value.is_object(),
        // An empty default would only be stored in every object.
        "default" => {
            drop_nulls(value);
            ![json!(null), json!(false), json!(0), json!([]), json!({})].contains(value)
        }
        _ => true,
    });
    if let Some(Value::Array(types)) = keywords.get("type") {
        keywords["type"] = types[0].clone();
    }
    if let Some(Value::String(text)) = keywords.get_mut("description") {
        *text = text.replace('\n', " ");
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_charts_copy_is_up_to_date() {
        let is_current = super::to_yaml().unwrap() == include_str!("../../crds/trimtab.yaml");
        assert!(is_current, "run: target/debug/trimtab crds > host/crds/trimtab.yaml");
    }
}
