//! Backup and restore by Velero's method: objects are listed, and later created again through the API.

use crate::namespace::{target_of, text};
use crate::objects::Vary;
use crate::{Namespace, Refusal, Value, json, quiet};

/// What becomes of ownerReferences.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Owners {
    /// As Velero does.
    #[default]
    Dropped,
    /// They keep the old UIDs, so a garbage collector that runs deletes their objects.
    Stale,
    /// They get the UID of the owner's namesake, once that exists.
    Repointed,
}

/// How to restore. The default is Velero's: no ownerReferences, parents last, and managedFields put back.
#[derive(Clone, Copy, Debug)]
pub struct Restore {
    pub owners: Owners,
    pub parents_first: bool,
    pub managed_fields: bool,
}

impl Default for Restore {
    fn default() -> Self {
        Self { owners: Owners::Dropped, parents_first: false, managed_fields: true }
    }
}

/// Objects as they were stored.
#[derive(Clone)]
pub struct Backup {
    pub objects: Vec<Value>,
}

impl Backup {
    /// Takes kinds as [`Namespace::list`] does. Objects that are being deleted are left out, and so is the barrier.
    #[track_caller]
    pub fn of(ns: &Namespace, kinds: &[&str]) -> Self {
        let mut objects = Vec::new();
        for kind in kinds {
            let resource = ns.cluster.api.resource(kind.split_once('?').map_or(kind, |(kind, _)| kind), None);
            let typed = |item: Value| item.with("/apiVersion", &*resource.api_version).with("/kind", &*resource.kind);
            objects.extend(ns.list(kind).into_iter().map(typed));
        }
        objects.retain(|it| it["metadata"]["deletionTimestamp"].is_null() && it["metadata"]["name"] != quiet::BARRIER);
        Self { objects }
    }

    /// Creates the objects that do not exist, with new UIDs and no status, and returns them as they were created.
    /// The namespace has the original's name, on any control plane.
    #[track_caller]
    pub fn restore(&self, ns: &Namespace, how: Restore) -> Vec<Value> {
        let mut objects: Vec<&Value> = self.objects.iter().collect();
        objects.sort_by_key(|object| is_parent(object) != how.parents_first);
        let (mut created, mut ownerless) = (Vec::new(), Vec::new());
        for saved in objects {
            let references = match how.owners {
                Owners::Dropped => Vec::new(),
                Owners::Stale => owners(saved).to_vec(),
                Owners::Repointed => repointed(ns, saved),
            };
            let is_whole = references.len() == owners(saved).len();
            let resource = ns.cluster.api.resource(text(&saved["kind"]), saved["apiVersion"].as_str());
            let path = format!("{}?fieldManager=velero-server", resource.collection(&ns.name));
            match ns.cluster.api.send("POST", &path, &as_new(saved).with("/metadata/ownerReferences", references)) {
                Err(Refusal { code: 409, .. }) => continue,
                answer => created.push(answer.expect(&path)),
            }
            if how.managed_fields {
                set_metadata(ns, saved, "managedFields", saved["metadata"]["managedFields"].clone());
            }
            if how.owners == Owners::Repointed && !is_whole {
                ownerless.push(saved);
            }
        }
        for saved in ownerless {
            set_metadata(ns, saved, "ownerReferences", repointed(ns, saved).into());
        }
        created
    }
}

fn is_parent(object: &Value) -> bool {
    let mut annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
    object["kind"] == "Bundle" || annotations.any(|(key, _)| key.starts_with("inventory.trimtab.dev/"))
}

fn owners(object: &Value) -> &[Value] {
    object["metadata"]["ownerReferences"].as_array().map_or(&[], Vec::as_slice)
}

/// The references to those owners that exist now.
fn repointed(ns: &Namespace, object: &Value) -> Vec<Value> {
    let repoint = |reference: &Value| {
        let mut owner = ns.find(&format!("{}/{}", text(&reference["kind"]), text(&reference["name"])))?;
        Some(reference.clone().with("/uid", owner["metadata"]["uid"].take()))
    };
    owners(object).iter().filter_map(repoint).collect()
}

#[track_caller]
fn set_metadata(ns: &Namespace, object: &Value, field: &str, value: Value) {
    let target = format!("{}?fieldManager=velero-server", target_of(object));
    let answer = ns.send("PATCH", &target, &json!({"metadata": {field: value}}));
    // A host or the garbage collector may have deleted it already.
    assert!(matches!(answer, Ok(_) | Err(Refusal { code: 404, .. })), "{target}: {answer:?}");
}

/// Without what the old cluster gave it, as Velero's restore actions leave it.
fn as_new(saved: &Value) -> Value {
    let mut object = saved.clone();
    let mut remove = |pointer: &str, keys: &[&str]| {
        if let Some(Value::Object(fields)) = object.pointer_mut(pointer) {
            fields.retain(|key, _| !keys.contains(&key.as_str()));
        }
    };
    remove("", &["status"]);
    remove("/metadata", &["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"]);
    match text(&saved["kind"]) {
        "Service" if saved["spec"]["clusterIP"] != "None" => remove("/spec", &["clusterIP", "clusterIPs"]),
        "Job" => {
            for labels in ["/spec/selector/matchLabels", "/spec/template/metadata/labels"] {
                remove(labels, &["controller-uid", "batch.kubernetes.io/controller-uid"]);
            }
        }
        "PersistentVolume" => remove("/spec/claimRef", &["uid", "resourceVersion"]),
        "PersistentVolumeClaim" => remove(
            "/metadata/annotations",
            &["pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller"],
        ),
        _ => {}
    }
    object
}
