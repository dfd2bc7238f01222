//! An example operator: a metrics database whose storage, select and insert components roll out in that order.
//!
//! The order is three wave numbers. Replacing storage's Pods one at a time and growing its claims is the StatefulSet
//! policy's job.

mod access;
mod component;
mod routes;

use component::Component;
use trimtab_sdk::*;

/// Routes and scrape objects go last, so that a kind which is not installed holds up no component.
const LAST_WAVE: u8 = 4;

struct MetricsCluster;

impl Controller for MetricsCluster {
    fn describe(manifest: Manifest) -> Manifest {
        manifest
            .controls("examples.trimtab.dev/v1alpha1", "MetricsCluster")
            .crd(include_str!("../crd.yaml"))
            .manages("", "Secret")
            .manages("", "Service")
            .manages("", "ServiceAccount")
            .manages("apps", "Deployment")
            .manages("apps", "StatefulSet")
            .manages("gateway.networking.k8s.io", "HTTPRoute")
            .manages("monitoring.coreos.com", "ServiceMonitor")
            .manages("networking.k8s.io", "Ingress")
            .manages("policy", "PodDisruptionBudget")
            .manages("rbac.authorization.k8s.io", "Role")
            .manages("rbac.authorization.k8s.io", "RoleBinding")
    }

    fn reconcile(cluster: &Value, cx: &Context) -> Result<Plan> {
        let [storage, select, insert] = ["storage", "select", "insert"].map(|role| Component::of(cluster, role));
        let mut plan = Plan::new()
            .child(access::password(cluster, cx))
            .child(access::account(cluster))
            .child(access::role(cluster))
            .child(access::role_binding(cluster));
        for (component, wave) in [(&storage, 1), (&select, 2), (&insert, 3)] {
            let Some(component) = component else { continue };
            plan = plan
                .child(component.service())
                .child(in_wave(wave, component.workload()))
                .children(component.scrape().map(|scrape| in_wave(LAST_WAVE, scrape)));
        }
        let backends: Vec<Component> = select.into_iter().chain(insert).collect();
        Ok(plan
            .children(storage.map(|storage| storage.disruption_budget()))
            .children(routes::to(&backends, cluster).map(|route| in_wave(LAST_WAVE, route))))
    }
}

fn object(api_version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
    fields.set("/apiVersion", api_version);
    fields.set("/kind", kind);
    fields.set("/metadata/name", name);
    fields
}

fn in_wave(wave: u8, mut child: Value) -> Value {
    child.annotate("trimtab.dev/wave", &wave.to_string());
    child
}

plugin!(controller: MetricsCluster);
