//! What the host would do, without doing it: the real planner, over files or a cluster that is only read.

mod cluster;
pub mod explain;
mod files;
mod report;
mod style;
mod tree;

pub use cluster::ClusterWorld;
pub use files::FileWorld;
pub use report::Report;

use crate::model::{Object, names};
use crate::planner::{Planner, World};
use crate::plugins::Lineup;
use serde_json::{Value, json};
use std::sync::Arc;

/// One round for a parent under each of its controllers.
pub async fn plan(world: Arc<dyn World>, lineup: &Arc<Lineup>, parent: &Arc<Object>) -> Vec<Report> {
    let mut reports = Vec::new();
    for (seat, _) in lineup.controllers(&parent.reference.kind) {
        let planner = Planner::new(world.clone(), lineup.clone());
        let plan = planner.plan(&seat.name, parent, None).await;
        reports.push(Report::new(&seat.name, parent, plan, &planner.redactor));
    }
    reports
}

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
