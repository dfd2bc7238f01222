//! A Plugin resource gets its grants, and no more.

use super::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Adds the grant that the parent's denial names, which must be this one.
#[track_caller]
fn grant_on_denial(ns: &Namespace, plugin: &str, parent: &str, grant: &str) {
    ns.wait_condition(parent, "Ready", "False", &format!("needs the grant {grant}"));
    let mut grants = ns.field(plugin, "/spec/grants").as_array().cloned().unwrap_or_default();
    grants.push(yaml(grant));
    ns.set(plugin, "/spec/grants", grants);
}

fn load_without_grants(ns: &Namespace, registry: &Registry, name: &str) {
    ns.deploy(plugin(name, json!({"oci": registry.push(name, &format!("{name}:1"))})));
}

/// Its origin, and how many requests it has had.
fn serve_an_answer() -> (String, Arc<AtomicUsize>) {
    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let (origin, requests) = (format!("http://{}", listener.local_addr().unwrap()), Arc::new(AtomicUsize::new(0)));
    let counter = requests.clone();
    let answer = async move || {
        counter.fetch_add(1, Ordering::Relaxed);
        "fetched"
    };
    RUNTIME.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    (origin, requests)
}

#[test]
fn a_read_a_request_a_child_and_a_step_each_wait_for_the_grant_that_their_denial_names() {
    let ns = private_namespace();
    ns.apply([crd_with_status("Errand"), crd("Chore", "Namespaced")]);
    let (registry, host) = (Registry::open(&ns.cluster), Host::new(&ns).started());
    let (origin, requests) = serve_an_answer();
    load_without_grants(&ns, &registry, "errand");
    let errand = |key_namespace: &str| custom("Errand", "run", json!({"keyNamespace": key_namespace, "url": origin}));
    let grant = |grant: &str| grant_on_denial(&ns, "plugin/errand", "errand/run", grant);

    ns.apply(errand(&ns.name));
    grant(r#"{"apiGroups":[""],"kinds":["Secret"],"verbs":["read"]}"#);
    ns.wait_condition("errand/run", "Ready", "False", "origins");
    assert_eq!(requests.load(Ordering::Relaxed), 0);
    grant(&format!(r#"{{"origins":["{origin}"]}}"#));
    ns.wait_condition("errand/run", "Ready", "False", "manage");
    assert_eq!(ns.find("configmap/answer"), None);
    grant(r#"{"apiGroups":[""],"kinds":["ConfigMap"],"verbs":["manage"]}"#);
    ns.wait_ready("errand/run");
    assert_eq!(ns.field("configmap/answer", "/data/key"), "fetched");

    ns.apply(errand("default"));
    grant(r#"{"apiGroups":[""],"kinds":["Secret"],"verbs":["read"],"namespaces":["default"]}"#);
    ns.wait_ready("errand/run");

    load_without_grants(&ns, &registry, "puppet");
    ns.apply(config_map("litter", "1"));
    let steps = json!({"steps": [{"verb": "delete", "kind": "ConfigMap", "name": "litter"}]});
    ns.apply(bundle("app", custom("Chore", "tidy", steps)));
    let grant = |grant: &str| grant_on_denial(&ns, "plugin/puppet", "bundle/app", grant);
    grant(r#"{"apiGroups":[""],"kinds":["ConfigMap"],"verbs":["read"]}"#);
    ns.wait_condition("bundle/app", "Ready", "False", "delete");
    host.settle();
    assert!(ns.find("configmap/litter").is_some());
    grant(r#"{"apiGroups":[""],"kinds":["ConfigMap"],"verbs":["delete"]}"#);
    ns.wait_gone("configmap/litter");
}
