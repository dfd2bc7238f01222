//! A cluster made of the objects in some files, alone or laid over a real one.

use crate::cluster::Api;
use crate::model::{Found, Kind, KindInfo, Object, ObjectRef, Query, ReadError};
use crate::planner::{World, ownership::Owner};
use anyhow::Result;
use async_trait::async_trait;
use futures::future::OptionFuture;
use serde_json::Value;
use std::collections::BTreeMap;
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
    ("networking.k8s.io", &["IPAddress", "IngressClass", "ServiceCIDR"]),
    ("node.k8s.io", &["*"]),
    ("rbac.authorization.k8s.io", &["ClusterRole", "ClusterRoleBinding"]),
    ("resource.k8s.io", &["DeviceClass", "ResourceSlice"]),
    ("scheduling.k8s.io", &["PriorityClass"]),
    ("storage.k8s.io", &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"]),
    ("trimtab.dev", &["Plugin"]),
];

#[derive(Clone)]
pub struct FileWorld {
    objects: BTreeMap<ObjectRef, Arc<Object>>,
    /// The groups and kinds that the files or the cluster have told of, and whether each is namespaced.
    known: BTreeMap<(String, String), bool>,
    namespace: String,
    cluster: Option<Arc<Api>>,
}

impl FileWorld {
    /// `namespace` is for objects that name none. CRDs are looked for in `sources`, at any depth.
    pub fn new<'a>(namespace: &str, sources: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut known = BTreeMap::new();
        sources.into_iter().for_each(|source| find_crds(source, &mut known));
        Self { objects: BTreeMap::new(), known, namespace: namespace.into(), cluster: None }
    }

    /// Lets a cluster answer for whatever the files lack. It is asked now about the kinds that will be added.
    pub async fn over(mut self, cluster: Option<Arc<Api>>, coming: &[Value]) -> Result<Self> {
        self.cluster = cluster;
        for kind in coming.iter().flat_map(ObjectRef::of).map(|object| object.kind) {
            if unless_missing(self.kind_info(&kind).await.map(|info| !info.is_namespaced))? {
                self.known.insert((kind.group().into(), kind.name), false);
            }
        }
        Ok(self)
    }

    /// With the namespace that its kind calls for.
    pub fn located(&self, target: ObjectRef) -> ObjectRef {
        let namespace =
            target.namespace.or_else(|| Some(self.namespace.clone())).filter(|_| self.is_namespaced(&target.kind));
        ObjectRef { namespace, ..target }
    }

    /// Among the files.
    pub fn find(&self, target: &ObjectRef) -> Option<Arc<Object>> {
        self.objects.get(target).cloned()
    }

    pub fn is_namespaced(&self, kind: &Kind) -> bool {
        let lists = |(group, kinds): &(&str, &[&str])| {
            *group == kind.group() && (*kinds == ["*"] || kinds.contains(&&*kind.name))
        };
        !CLUSTER_SCOPED.iter().any(lists) && self.known.get(&(kind.group().into(), kind.name.clone())) != Some(&false)
    }

    /// An object as the API server would store it.
    pub fn stored(&self, mut object: Value) -> Result<Arc<Object>> {
        let target = self.located(ObjectRef::of(&object).map_err(anyhow::Error::msg)?);
        object["metadata"]["namespace"] = target.namespace.clone().into();
        if target.kind.is("", "Secret") {
            crate::planner::fold_string_data(&mut object).map_err(|error| anyhow::anyhow!("{target}: {error}"))?;
        }
        Object::from_value(&object).map_err(anyhow::Error::msg)
    }

    pub fn add(&mut self, object: Value) -> Result<Arc<Object>> {
        let object = self.stored(object)?;
        self.objects.insert(object.reference.clone(), object.clone());
        Ok(object)
    }

    pub fn remove(&mut self, target: &ObjectRef) {
        self.objects.remove(target);
    }

    /// The UID by which the objects here know a parent.
    pub fn uid_of(&self, parent: &ObjectRef) -> Option<String> {
        self.objects
            .values()
            .filter_map(|object| Owner::of(object))
            .find(|owner| owner.parent == *parent)
            .map(|owner| owner.uid)
    }
}

fn find_crds(value: &Value, found: &mut BTreeMap<(String, String), bool>) {
    let spec = &value["spec"];
    if value["kind"] == "CustomResourceDefinition" {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        found.insert((text(&spec["group"]), text(&spec["names"]["kind"])), spec["scope"] != "Cluster");
    }
    spec["resources"].as_array().into_iter().flatten().for_each(|resource| find_crds(resource, found));
}

/// A kind that is not installed has no objects yet. The files may be about to bring its CRD.
fn unless_missing<T: Default>(read: Result<T, ReadError>) -> Result<T, ReadError> {
    read.or_else(|error| if error == ReadError::NotInstalled { Ok(T::default()) } else { Err(error) })
}

#[async_trait]
impl World for FileWorld {
    async fn kind_info(&self, kind: &Kind) -> Result<KindInfo, ReadError> {
        let guess = KindInfo { is_namespaced: self.is_namespaced(kind), has_status: true };
        let Some(api) = &self.cluster else { return Ok(guess) };
        match api.resource(kind).await {
            Err(ReadError::NotInstalled) if self.known.contains_key(&(kind.group().into(), kind.name.clone())) => {
                Ok(guess)
            }
            // Its CRD may be in a chunk, so only a kind that looks like a slip counts as missing.
            Err(ReadError::NotInstalled) if kind.may_be_custom() && api.near_miss(kind).await.is_none() => Ok(guess),
            served => Ok(served?.info),
        }
    }

    async fn is_built_in(&self, kind: &Kind) -> Result<bool, ReadError> {
        OptionFuture::from(self.cluster.as_ref().map(|api| api.is_built_in(kind)))
            .await
            .unwrap_or(Ok(kind.looks_built_in()))
    }

    async fn schema(&self, kind: &Kind) -> Result<Option<Arc<Value>>, ReadError> {
        OptionFuture::from(self.cluster.as_ref().map(|api| api.schema(kind))).await.unwrap_or(Ok(None))
    }

    async fn near_miss(&self, kind: &Kind) -> Option<Kind> {
        self.cluster.as_ref()?.near_miss(kind).await
    }

    async fn get(&self, target: &ObjectRef) -> Found {
        match (self.find(target), &self.cluster) {
            (None, Some(api)) => unless_missing(api.get(target, None).await),
            (found, _) => Ok(found),
        }
    }

    async fn list(&self, query: &Query) -> Result<Vec<Arc<Object>>, ReadError> {
        let mut found = match &self.cluster {
            Some(api) => unless_missing(api.list(query).await)?,
            None => Vec::new(),
        };
        found.retain(|object| !self.objects.contains_key(&object.reference));
        found.extend(self.objects.values().filter(|object| query.picks(object)).cloned());
        found.sort_by(|a, b| a.reference.cmp(&b.reference));
        Ok(found)
    }
}
