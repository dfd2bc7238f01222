//! The standard policies, as docs/policies.md describes them.

mod admission;
mod choices;
mod claims;
mod jobs;
mod merge;
mod other_writers;
mod recreate;
mod rollouts;
mod services;
mod stateful_sets;

use trimtab_tests::{objects::*, *};

const APP: &str = "bundle/app";
const DB: &str = "statefulset/db";
const RBAC: &str = "rbac.authorization.k8s.io/v1";
const RECREATE: &str = "trimtab.dev/recreate";
const IMAGE: &str = "/spec/template/spec/containers/0/image";
const SIZE: &str = "/spec/resources/requests/storage";

/// As `start`, with `NAME.yaml` files in the plugin folder.
fn start_with(specs: &[(&str, Value)]) -> (Namespace, Host) {
    let ns = Cluster::shared().namespace();
    let host = Host::new(&ns);
    specs.iter().for_each(|(name, spec)| host.put_file(&format!("{name}.yaml"), spec.to_string()));
    (ns, host.started())
}

fn role(kind: &str, name: &str) -> Value {
    object(RBAC, kind, name).with("/rules", json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]))
}

fn binding(kind: &str, name: &str) -> Value {
    object(RBAC, kind, name)
        .with("/roleRef", json!({"kind": "ClusterRole", "name": "view"}))
        .with("/subjects", json!([{"kind": "Group", "name": "readers"}]))
}

/// Makes a StorageClass with this field for this test alone, and returns its name.
fn storage_class(ns: &Namespace, suffix: &str, field: &str, value: impl Into<Value>) -> String {
    let name = format!("{}-{suffix}", ns.name);
    let class = object("storage.k8s.io/v1", "StorageClass", &name).with("/provisioner", "stand-in.trimtab.dev");
    ns.apply(class.with(field, value));
    name
}

fn claim(name: &str, class: &str, size: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": class});
    object("v1", "PersistentVolumeClaim", name).with("/spec", spec).with(SIZE, size)
}

fn stateful_set(replicas: u32, claims: &[Value]) -> Value {
    let templates = claims.iter().map(|claim| json!({"metadata": claim["metadata"], "spec": claim["spec"]}));
    workload("StatefulSet", "db")
        .with("/spec/replicas", replicas)
        .with("/spec/serviceName", "db")
        .with("/spec/volumeClaimTemplates", templates.collect::<Value>())
}

/// One field of every object of a kind, in the order of their names.
fn each(ns: &Namespace, kind: &str, pointer: &str) -> Vec<Value> {
    ns.list(kind).iter().map(|object| object.pointer(pointer).cloned().unwrap_or_default()).collect()
}

/// The Pods that the host has evicted since the mark, in order.
fn evicted(host: &Host, mark: Mark) -> Vec<String> {
    let granted = host.writes_to("pods", mark).into_iter().filter(|write| write.code == Some(201));
    granted.map(|write| write.name).collect()
}
