//! An example operator: an API gateway of three components, each a Deployment with an optional autoscaler.
//!
//! It only says what should exist. Not fighting the autoscaler is the Deployment policy's job, and deleting an
//! autoscaler once, and only if it is there, is the host's.

use trimtab_sdk::*;

/// `"true"` on an ApiGateway takes the autoscalers off its asynchronous components.
const DISABLE_ASYNC: &str = "disable-async";

struct Component {
    name: &'static str,
    is_async: bool,
    /// None for one that takes no requests.
    port: Option<u16>,
}

const COMPONENTS: [Component; 3] = [
    Component { name: "production", is_async: false, port: Some(8080) },
    Component { name: "listener", is_async: true, port: Some(3000) },
    Component { name: "worker", is_async: true, port: None },
];

struct ApiGateway;

impl Controller for ApiGateway {
    fn describe(manifest: Manifest) -> Manifest {
        manifest
            .controls("examples.trimtab.dev/v1alpha1", "ApiGateway")
            .crd(include_str!("../crd.yaml"))
            .manages("apps", "Deployment")
            .manages("", "Service")
            .manages("autoscaling", "HorizontalPodAutoscaler")
    }

    fn reconcile(gateway: &Value, _: &Context) -> Result<Plan> {
        let is_async_disabled = gateway.annotation(DISABLE_ASYNC) == Some("true");
        let mut plan = Plan::new();
        for component in &COMPONENTS {
            let name = format!("{}-{}", gateway.name(), component.name);
            let settings = &gateway["spec"][component.name];
            let labels = json!({
                "app.kubernetes.io/name": "api-gateway",
                "app.kubernetes.io/instance": gateway.name(),
                "app.kubernetes.io/component": component.name,
            });
            let metadata = json!({"name": name, "labels": labels});
            let is_autoscaled = settings.flag("/hpa") && !(component.is_async && is_async_disabled);
            plan = plan
                .child(deployment(&metadata, component, gateway.text("/spec/image"), settings.int("/replicas")))
                .children(component.port.map(|port| service(&metadata, port)))
                .children(is_autoscaled.then(|| autoscaler(&metadata)));
        }
        Ok(plan)
    }
}

fn deployment(metadata: &Value, component: &Component, image: &str, replicas: Option<i64>) -> Value {
    let container = json!({
        "name": component.name,
        "image": image,
        "args": [component.name],
        "ports": component.port.map(|port| json!([{"containerPort": port}])),
        // An autoscaler measures utilisation against these.
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
    });
    // A null is an absent field, so without a count here the Deployment keeps the one that it has.
    let spec = json!({
        "replicas": replicas,
        "selector": {"matchLabels": metadata["labels"]},
        "template": {"metadata": {"labels": metadata["labels"]}, "spec": {"containers": [container]}},
    });
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})
}

fn service(metadata: &Value, port: u16) -> Value {
    let spec = json!({"selector": metadata["labels"], "ports": [{"name": "http", "port": 80, "targetPort": port}]});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})
}

/// A starting point: it is create-only, so whoever runs the gateway may tune it.
fn autoscaler(metadata: &Value) -> Value {
    let target = json!({"type": "Utilization", "averageUtilization": 85});
    let metrics =
        ["cpu", "memory"].map(|name| json!({"type": "Resource", "resource": {"name": name, "target": target}}));
    let spec = json!({
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": metadata["name"]},
        "minReplicas": 1,
        "maxReplicas": 5,
        "metrics": metrics,
    });
    let mut autoscaler =
        json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": spec});
    autoscaler.annotate("trimtab.dev/create-only", "true");
    autoscaler
}

plugin!(controller: ApiGateway);
