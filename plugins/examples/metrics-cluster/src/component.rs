//! The objects of one component. A null in a manifest is an absent field.

use crate::{access, object};
use trimtab_sdk::*;

pub const HTTP_PORT: u16 = 8480;
const BACKUP_PORT: u16 = 8300;

pub struct Component<'a> {
    cluster: &'a Value,
    settings: &'a Value,
    pub role: &'static str,
    pub name: String,
}

impl<'a> Component<'a> {
    /// None if the cluster does without it.
    pub fn of(cluster: &'a Value, role: &'static str) -> Option<Self> {
        let settings = cluster["spec"].get(role)?;
        Some(Self { cluster, settings, role, name: format!("{}-{role}", cluster.name()) })
    }

    pub fn workload(&self) -> Value {
        let mut spec = json!({
            "replicas": self.settings["replicas"],
            "selector": self.selector(),
            "template": {
                "metadata": {"labels": self.labels()},
                "spec": {"serviceAccountName": self.cluster.name(), "containers": self.containers()},
            },
        });
        if !self.is_storage() {
            return self.object("apps/v1", "Deployment", spec);
        }
        let claim = json!({
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": self.settings["storageClassName"],
            "resources": {"requests": {"storage": self.settings["size"]}},
        });
        spec.set("/serviceName", &*self.name);
        spec.set("/updateStrategy/type", "OnDelete");
        spec.set("/volumeClaimTemplates", json!([{"metadata": {"name": "data"}, "spec": claim}]));
        self.object("apps/v1", "StatefulSet", spec)
    }

    pub fn service(&self) -> Value {
        let ports: Vec<Value> = self.ports().map(|(name, port)| json!({"name": name, "port": port})).collect();
        let cluster_ip = self.is_storage().then_some("None");
        self.object("v1", "Service", json!({"selector": self.labels(), "ports": ports, "clusterIP": cluster_ip}))
    }

    pub fn disruption_budget(&self) -> Value {
        self.object("policy/v1", "PodDisruptionBudget", json!({"selector": self.selector(), "maxUnavailable": 1}))
    }

    /// A selector in the spec is used as it is, be it labels, expressions or both.
    pub fn scrape(&self) -> Option<Value> {
        let selector = self.settings.get("scrapeSelector").cloned().unwrap_or_else(|| self.selector());
        let endpoints: Vec<Value> = self.ports().map(|(name, _)| json!({"port": name})).collect();
        let spec = json!({"selector": selector, "endpoints": endpoints});
        (self.cluster["spec"]["scrape"] != false)
            .then(|| self.object("monitoring.coreos.com/v1", "ServiceMonitor", spec))
    }

    /// One container for each port.
    fn containers(&self) -> Vec<Value> {
        let password = json!({"secretKeyRef": {"name": access::password_name(self.cluster), "key": "password"}});
        let container = |(port_name, port)| {
            let role = if port == BACKUP_PORT { "backup" } else { self.role };
            json!({
                "name": role,
                "image": self.settings.get("image").unwrap_or(self.cluster.at("/spec/image")),
                "args": [role, format!("--storage-service={}-storage", self.cluster.name())],
                "env": [{"name": "PASSWORD", "valueFrom": password}],
                "ports": [{"name": port_name, "containerPort": port}],
                "volumeMounts": self.is_storage().then(|| json!([{"name": "data", "mountPath": "/data"}])),
            })
        };
        self.ports().map(container).collect()
    }

    fn ports(&self) -> impl Iterator<Item = (&'static str, u16)> {
        [("http", HTTP_PORT)].into_iter().chain(self.settings.flag("/backup").then_some(("backup", BACKUP_PORT)))
    }

    fn is_storage(&self) -> bool {
        self.role == "storage"
    }

    fn labels(&self) -> Value {
        json!({
            "app.kubernetes.io/name": "metrics-cluster",
            "app.kubernetes.io/instance": self.cluster.name(),
            "app.kubernetes.io/component": self.role,
        })
    }

    fn selector(&self) -> Value {
        json!({"matchLabels": self.labels()})
    }

    fn object(&self, api_version: &str, kind: &str, spec: Value) -> Value {
        object(api_version, kind, &self.name, json!({"metadata": {"labels": self.labels()}, "spec": spec}))
    }
}
