//! What the host would do, without doing it: the real planner, over files or a cluster that is only read.

mod cluster;
pub mod explain;
mod files;
mod report;
pub mod style;
mod tree;

pub use cluster::ClusterWorld;
pub use files::FileWorld;
pub use report::write_diff;

use crate::model::{Object, names};
use serde_json::{Value, json};

/// A parent from a file, as it would be once applied over the stored one.
pub fn as_applied(mut parent: Value, stored: Option<&Object>) -> Value {
    let Some(stored) = stored else { return parent };
    let earlier = stored.value();
    let mut metadata = earlier["metadata"].clone();
    json_patch::merge(&mut metadata, &parent["metadata"]);
    parent["metadata"] = metadata;
    parent["status"] = earlier["status"].clone();
    parent
}

/// Manifests that no controller watches are planned as the children of a Bundle that adopts them.
pub fn bundle_of(mut manifests: Vec<Value>, namespace: &str) -> Value {
    for manifest in &mut manifests {
        json_patch::merge(manifest, &json!({"metadata": {"annotations": {names::ADOPT: "true"}}}));
    }
    let spec = json!({"resources": manifests, "serviceAccountName": "default"});
    json!({"apiVersion": names::API_VERSION, "kind": "Bundle", "metadata": {"namespace": namespace, "name": "manifests"}, "spec": spec})
}
