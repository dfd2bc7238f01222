//! The objects of a cluster in memory, and which of its kinds have a namespace.

use crate::apply::Owner;
use crate::model::{GroupKind, Kind, Object, ObjectRef, Query};
use anyhow::Result;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// Without a cluster to ask, these and the kinds of cluster-scoped CRDs in the files are the ones with no namespace.
const CLUSTER_SCOPED: &[(&str, &[&str])] = &[
    ("", &["Namespace", "Node", "PersistentVolume"]),
    ("admissionregistration.k8s.io", &["*"]),
    ("apiextensions.k8s.io", &["*"]),
    ("apiregistration.k8s.io", &["*"]),
    ("certificates.k8s.io", &["CertificateSigningRequest", "ClusterTrustBundle"]),
    ("flowcontrol.apiserver.k8s.io", &["*"]),
    ("gateway.networking.k8s.io", &["GatewayClass"]),
    ("internal.apiserver.k8s.io", &["*"]),
    ("networking.k8s.io", &["IPAddress", "IngressClass", "ServiceCIDR"]),
    ("node.k8s.io", &["*"]),
    ("rbac.authorization.k8s.io", &["ClusterRole", "ClusterRoleBinding"]),
    ("resource.k8s.io", &["DeviceClass", "DeviceTaintRule", "ResourcePoolStatusRequest", "ResourceSlice"]),
    ("scheduling.k8s.io", &["PriorityClass"]),
    ("storage.k8s.io", &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"]),
    ("storagemigration.k8s.io", &["*"]),
    ("trimtab.dev", &["Plugin"]),
];

/// A cluster whose objects are plain values. A clone is a snapshot of it.
#[derive(Clone, Default)]
pub struct MemoryCluster {
    /// The time that new objects and deletions are stamped with.
    pub now: jiff::Timestamp,
    /// The last resourceVersion that was given out. With None, objects get none.
    pub version: Option<u64>,
    /// How many UIDs have been given out.
    pub uids: usize,
    pub(super) objects: BTreeMap<ObjectRef, Arc<Object>>,
    /// The kinds that CRDs or a real cluster have told of, and whether each is namespaced.
    pub(super) known: BTreeMap<GroupKind, bool>,
    /// What was last applied to each object, so that a field which is dropped goes.
    pub(super) applied: BTreeMap<ObjectRef, Value>,
    /// The UIDs of the objects that have been deleted.
    pub(super) deleted: BTreeSet<String>,
    namespace: String,
}

impl MemoryCluster {
    /// Makes an empty cluster. `namespace` is for objects that name none. CRDs are looked for in `sources`, at any depth.
    pub fn new<'a>(namespace: &str, sources: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut known = BTreeMap::new();
        sources.into_iter().for_each(|source| find_crds(source, &mut known));
        Self { known, namespace: namespace.into(), ..Self::default() }
    }

    /// Puts an object in as it is, in place of any of its name.
    pub fn add(&mut self, object: Value) -> Result<Arc<Object>> {
        let object = self.stored(object)?;
        self.objects.insert(object.reference.clone(), object.clone());
        Ok(object)
    }

    /// Lists the objects that a query picks.
    pub fn list(&self, query: &Query) -> Vec<Arc<Object>> {
        self.objects.values().filter(|object| query.picks(object)).cloned().collect()
    }

    /// Gives a reference the namespace that its kind calls for.
    pub fn located(&self, target: ObjectRef) -> ObjectRef {
        let namespace =
            target.namespace.or_else(|| Some(self.namespace.clone())).filter(|_| self.is_namespaced(&target.kind));
        ObjectRef { namespace, ..target }
    }

    /// Reads one object.
    pub fn find(&self, target: &ObjectRef) -> Option<Arc<Object>> {
        self.objects.get(target).cloned()
    }

    /// Whether objects of this kind have a namespace.
    pub fn is_namespaced(&self, kind: &Kind) -> bool {
        let lists = |(group, kinds): &(&str, &[&str])| {
            *group == kind.group() && (*kinds == ["*"] || kinds.contains(&&*kind.name))
        };
        !CLUSTER_SCOPED.iter().any(lists) && self.known.get(&kind.group_kind()) != Some(&false)
    }

    /// Returns an object as the API server would store it.
    pub fn stored(&self, mut object: Value) -> Result<Arc<Object>> {
        let target = self.located(ObjectRef::of(&object).map_err(anyhow::Error::msg)?);
        object["metadata"]["namespace"] = target.namespace.clone().into();
        if target.kind.is("", "Secret") {
            crate::apply::intent::fold_string_data(&mut object)
                .map_err(|error| anyhow::anyhow!("{target}: {error}"))?;
        }
        Object::from_value(&object).map_err(anyhow::Error::msg)
    }

    /// Returns the UID by which the objects here know a parent.
    pub fn uid_of(&self, parent: &ObjectRef) -> Option<String> {
        self.objects
            .values()
            .filter_map(|object| Owner::of(object))
            .find(|owner| owner.parent == *parent)
            .map(|owner| owner.uid)
    }
}

fn find_crds(value: &Value, found: &mut BTreeMap<GroupKind, bool>) {
    let spec = &value["spec"];
    if value["kind"] == "CustomResourceDefinition" {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        found.insert(
            GroupKind { group: text(&spec["group"]), kind: text(&spec["names"]["kind"]) },
            spec["scope"] != "Cluster",
        );
    }
    spec["resources"].as_array().into_iter().flatten().for_each(|resource| find_crds(resource, found));
}
