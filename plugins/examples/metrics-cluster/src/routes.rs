//! The way in from outside: `/select` and `/insert` on one host.

use crate::component::{Component, HTTP_PORT};
use crate::object;
use trimtab_sdk::*;

/// The Ingress or HTTPRoute that the spec asks for, if there is anything to route to.
pub fn to(backends: &[Component], cluster: &Value) -> Option<Value> {
    let settings = cluster["spec"].get("expose").filter(|_| !backends.is_empty())?;
    Some(match settings.get("gateway") {
        Some(gateway) => http_route(cluster.name(), settings, gateway, backends),
        None => ingress(cluster.name(), settings, backends),
    })
}

fn ingress(name: &str, settings: &Value, backends: &[Component]) -> Value {
    let path = |backend: &Component| {
        let service = json!({"name": backend.name, "port": {"number": HTTP_PORT}});
        json!({"path": format!("/{}", backend.role), "pathType": "Prefix", "backend": {"service": service}})
    };
    let paths: Vec<Value> = backends.iter().map(path).collect();
    let rule = json!({"host": settings["host"], "http": {"paths": paths}});
    let spec = json!({"ingressClassName": settings["ingressClassName"], "rules": [rule]});
    object("networking.k8s.io/v1", "Ingress", name, json!({"spec": spec}))
}

fn http_route(name: &str, settings: &Value, gateway: &Value, backends: &[Component]) -> Value {
    let rule = |backend: &Component| {
        json!({
            "matches": [{"path": {"type": "PathPrefix", "value": format!("/{}", backend.role)}}],
            "backendRefs": [{"name": backend.name, "port": HTTP_PORT}],
        })
    };
    let rules: Vec<Value> = backends.iter().map(rule).collect();
    let spec = json!({"parentRefs": [gateway], "hostnames": [settings["host"]], "rules": rules});
    object("gateway.networking.k8s.io/v1", "HTTPRoute", name, json!({"spec": spec}))
}
