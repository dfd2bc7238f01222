//! An example controller for objects that someone else creates: it gives each Pod of an annotated StatefulSet its own
//! Service, with the ports of its containers. The annotation's value is the type of those Services.
//!
//! The Services follow the replica count and not the Pods, so each keeps its address while its Pod is replaced.

use trimtab_sdk::*;

const ANNOTATION: &str = "examples.trimtab.dev/service-per-pod";

struct ServicePerPod;

impl Controller for ServicePerPod {
    fn describe(manifest: Manifest) -> Manifest {
        manifest.attaches_to("apps/v1", "StatefulSet", "").manages("", "Service").allow_empty()
    }

    fn reconcile(set: &Value, _cx: &Context) -> Result<Plan> {
        let Some(service_type) = set.annotation(ANNOTATION) else { return Ok(Plan::new()) };
        if !["ClusterIP", "NodePort", "LoadBalancer"].contains(&service_type) {
            let message = format!("{ANNOTATION} must be ClusterIP, NodePort or LoadBalancer, not {service_type:?}");
            return Err(Error::permanent("InvalidServiceType", message));
        }
        let ports: Vec<Value> = set.all("/spec/template/spec/containers/*/ports/*").into_iter().map(port).collect();
        if ports.is_empty() {
            return Err(Error::permanent("NoPorts", "no container in the Pod template has a port"));
        }
        let first = set.int("/spec/ordinals/start").unwrap_or(0);
        let ordinals = first..first + set.int("/spec/replicas").unwrap_or(1);
        Ok(Plan::new().children(ordinals.map(|ordinal| {
            let pod = format!("{}-{ordinal}", set.name());
            let selector = json!({"statefulset.kubernetes.io/pod-name": pod});
            let spec = json!({"type": service_type, "selector": selector, "ports": ports});
            json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": pod}, "spec": spec})
        })))
    }
}

/// A Service with several ports must name each.
fn port(container_port: &Value) -> Value {
    let number = container_port.at("/containerPort");
    let protocol = container_port.at("/protocol").as_str().unwrap_or("TCP");
    let unnamed = format!("{}-{number}", protocol.to_ascii_lowercase());
    json!({"name": container_port.at("/name").as_str().unwrap_or(&unnamed), "port": number, "protocol": protocol})
}

plugin!(controller: ServicePerPod);
