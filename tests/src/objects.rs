//! Small manifests that many tests need, and ways to vary them.

use crate::{Namespace, Value, json};
use base64::prelude::*;
use std::io::Write;

/// One or more objects: YAML text, a value, or a list of values.
pub trait Manifests {
    fn objects(self) -> Vec<Value>;
}

impl Manifests for &str {
    fn objects(self) -> Vec<Value> {
        let documents: Vec<Value> = serde_saphyr::from_multiple(self).unwrap_or_else(|error| panic!("{error}"));
        documents.into_iter().filter(|document| !document.is_null()).collect()
    }
}

impl Manifests for String {
    fn objects(self) -> Vec<Value> {
        self.as_str().objects()
    }
}

impl Manifests for Value {
    fn objects(self) -> Vec<Value> {
        vec![self]
    }
}

impl Manifests for Vec<Value> {
    fn objects(self) -> Vec<Value> {
        self
    }
}

impl<const N: usize> Manifests for [Value; N] {
    fn objects(self) -> Vec<Value> {
        self.into()
    }
}

/// The one document in this YAML text.
#[track_caller]
pub fn yaml(text: &str) -> Value {
    let [document] = text.objects().try_into().expect("exactly one document");
    document
}

/// Variations of a manifest.
pub trait Vary: Sized {
    /// Sets the field at a JSON pointer, and makes the objects on the way.
    fn with(self, pointer: &str, value: impl Into<Value>) -> Self;

    fn annotated(self, key: &str, value: &str) -> Self {
        self.with(&format!("/metadata/annotations/{}", key.replace('/', "~1")), value)
    }

    /// Sets the image of a workload's first container. Pods stay unready if it contains `unready`.
    fn with_image(self, image: &str) -> Self {
        self.with("/spec/template/spec/containers/0/image", image)
    }
}

impl Vary for Value {
    fn with(mut self, pointer: &str, value: impl Into<Value>) -> Self {
        let field = pointer.split('/').skip(1).fold(&mut self, |parent, key| match key.parse::<usize>() {
            Ok(index) if parent.is_array() => &mut parent[index],
            _ => &mut parent[key.replace("~1", "/")],
        });
        *field = value.into();
        self
    }
}

/// An object with nothing but its name.
pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub fn bundle(name: &str, resources: impl Manifests) -> Value {
    object("trimtab.dev/v1alpha1", "Bundle", name).with("/spec/resources", resources.objects())
}

/// The Bundle `app`, with an account that may do anything.
pub fn as_admin(ns: &Namespace, resources: impl Manifests) -> Value {
    ns.grant("admin", "ClusterRoleBinding", "cluster-admin");
    bundle("app", resources).with("/spec/serviceAccountName", "admin")
}

/// With the value at `/data/key`.
pub fn config_map(name: &str, value: &str) -> Value {
    object("v1", "ConfigMap", name).with("/data/key", value)
}

/// With the value at `/stringData/key`.
pub fn secret(name: &str, value: &str) -> Value {
    object("v1", "Secret", name).with("/stringData/key", value)
}

/// A Secret of a few kilobytes whose one manifest, a Sandbag, unzips to 950,000 keys and values.
pub fn heavy_source(name: &str) -> Value {
    let manifest = custom("Sandbag", name, json!({"grains": vec![json!({"a": 0}); 950_000 / 3]}));
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(manifest.to_string().as_bytes()).expect("compress");
    object("v1", "Secret", name).with("/data/manifests", BASE64_STANDARD.encode(zipped.finish().expect("compress")))
}

/// A Bundle that reads the Secret of this name.
pub fn bundle_from(name: &str, secret: &str) -> Value {
    bundle(name, []).with("/spec/resourcesFrom", json!([{"secretName": secret}]))
}

pub fn service(name: &str) -> Value {
    object("v1", "Service", name).with("/spec", json!({"selector": {"app": name}, "ports": [{"port": 80}]}))
}

/// An `apps/v1` workload with one container, and no replica count.
pub fn workload(kind: &str, name: &str) -> Value {
    let pod =
        json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main", "image": "app:1"}]}});
    object("apps/v1", kind, name).with("/spec", json!({"selector": {"matchLabels": {"app": name}}, "template": pod}))
}

pub fn deployment(name: &str, replicas: u32) -> Value {
    workload("Deployment", name).with("/spec/replicas", replicas)
}

/// It is not retried.
pub fn job(name: &str, image: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]});
    object("batch/v1", "Job", name).with("/spec", json!({"backoffLimit": 0, "template": {"spec": pod}}))
}

pub fn bare_pod(name: &str, image: &str) -> Value {
    object("v1", "Pod", name).with("/spec/containers", json!([{"name": "main", "image": image}]))
}

/// Targets the Deployment of the same name. Nothing acts on it: a test scales in its place.
pub fn hpa(name: &str) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
    let spec = json!({"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 10});
    object("autoscaling/v2", "HorizontalPodAutoscaler", name).with("/spec", spec)
}

/// The settings of a `cel` rule for one kind, as a Plugin's spec or a file in the plugin folder has them.
pub fn cel(group: &str, kind: &str, config: Value) -> Value {
    json!({"source": {"bundled": "cel"}, "config": config.with("/kinds", json!([{"group": group, "kind": kind}]))})
}

pub fn plugin_with(name: &str, spec: Value) -> Value {
    object("trimtab.dev/v1alpha1", "Plugin", name).with("/spec", spec)
}

/// Defines a kind in `test.trimtab.dev/v1` that takes any fields. The scope is `Namespaced` or `Cluster`.
pub fn crd(kind: &str, scope: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": "test.trimtab.dev",
        "names": {"kind": kind, "plural": plural},
        "scope": scope,
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.test.trimtab.dev"))
        .with("/spec", spec)
}

/// As [`crd`], namespaced and with a status subresource. A child of this kind is not ready at once.
pub fn crd_with_status(kind: &str) -> Value {
    crd(kind, "Namespaced").with("/spec/versions/0/subresources/status", json!({}))
}

/// An object of a kind that [`crd`] defines.
pub fn custom(kind: &str, name: &str, spec: Value) -> Value {
    object("test.trimtab.dev/v1", kind, name).with("/spec", spec)
}
