//! The order in which children are written.

use std::borrow::Cow;
use trimtab_sdk::*;

/// Within a wave. Any other kind comes at the empty list.
const RANKS: [&[&str]; 8] = [
    &["Namespace", "CustomResourceDefinition"],
    &["IngressClass", "LimitRange", "NetworkPolicy", "PriorityClass", "ResourceQuota", "RuntimeClass", "StorageClass"],
    &["ClusterRole", "ConfigMap", "PersistentVolume", "Role", "ServiceAccount"],
    // Kubernetes deletes a token whose account does not exist.
    &["ClusterRoleBinding", "PersistentVolumeClaim", "RoleBinding", "Secret"],
    &["PodDisruptionBudget", "Service"],
    &["CronJob", "DaemonSet", "Deployment", "Job", "Pod", "ReplicaSet", "ReplicationController", "StatefulSet"],
    &[],
    // These can make the API server refuse the others until their own server is up.
    &[
        "APIService",
        "MutatingAdmissionPolicyBinding",
        "MutatingWebhookConfiguration",
        "ValidatingAdmissionPolicyBinding",
        "ValidatingWebhookConfiguration",
    ],
];
const OTHERS: usize = 6;

#[derive(Default)]
pub struct Ordered([Plan; RANKS.len()]);

impl Ordered {
    pub fn add(&mut self, manifest: Cow<'_, Value>) {
        let rank = RANKS.iter().position(|kinds| kinds.contains(&manifest.kind())).unwrap_or(OTHERS);
        self.0[rank] = std::mem::take(&mut self.0[rank]).child(foundations_first(manifest));
    }

    pub fn into_plan(self) -> Plan {
        self.0.into_iter().fold(Plan::new(), Plan::children_of)
    }
}

/// Other objects cannot be created before their CRD or Namespace.
fn foundations_first(mut manifest: Cow<'_, Value>) -> Cow<'_, Value> {
    let is_foundation = matches!(
        (manifest.text("/apiVersion"), manifest.kind()),
        ("v1", "Namespace") | ("apiextensions.k8s.io/v1", "CustomResourceDefinition")
    );
    if is_foundation && manifest.annotation("trimtab.dev/wave").is_none() {
        manifest.to_mut().annotate("trimtab.dev/wave", "-1000");
    }
    manifest
}
