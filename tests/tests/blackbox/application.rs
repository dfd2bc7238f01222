//! A whole application, from manifests to a running, quiet Bundle.

use trimtab_tests::{objects::*, *};

fn bookshop() -> String {
    std::fs::read_to_string(repository().join("tests/samples/bookshop.yaml")).unwrap()
}

fn install(ns: &Namespace, manifests: &str) {
    let bundle = trimtab_with_input(&["bundle", "shop", "-f", "-"], manifests).success();
    ns.kubectl(&["apply", "--server-side", "-f", "-"], &bundle).success();
    ns.wait_ready("bundle/shop");
}

#[test]
fn an_application_comes_up_is_repaired_pruned_left_alone_and_repinned() {
    let (ns, host) = start();
    install(&ns, &bookshop());
    for object in bookshop().objects() {
        let live =
            ns.get(&format!("{}/{}", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap()));
        assert_eq!(live["metadata"]["ownerReferences"][0]["uid"], ns.uid("bundle/shop"));
    }
    assert_eq!(ns.field("deployment/storefront", "/status/availableReplicas"), 2);

    let mark = host.mark();
    ns.set("configmap/settings", "/data/currency", "XXX");
    ns.wait_field("configmap/settings", "/data/currency", "EUR");
    assert_eq!(host.writes_since(mark), ["patch configmaps/settings"]);

    let mark = host.mark();
    let whole = bookshop();
    let (without_the_last_service, _) = whole.rsplit_once("---").unwrap();
    install(&ns, without_the_last_service);
    ns.wait_gone("service/catalog");
    assert_eq!(host.writes_to("services", mark), ["delete services/catalog"]);

    host.assert_quiet_across_restart();

    host.put_plugin("pinned-replicas");
    ns.wait_field("deployment/storefront", "/spec/replicas", 3);
    ns.wait_field("deployment/catalog", "/spec/replicas", 3);
}

#[test]
fn a_deleted_child_is_made_again_with_one_write() {
    let (ns, host) = start();
    ns.deploy(bundle("app", [config_map("settings", "1"), service("web")]));
    let mark = host.mark();
    ns.delete("configmap/settings");
    ns.wait_field("configmap/settings", "/data/key", "1");
    assert_eq!(host.writes_to("configmaps", mark), ["patch configmaps/settings"]);
}

#[test]
fn drift_from_while_the_host_was_dead_is_repaired() {
    let (ns, host) = start();
    ns.deploy(bundle("app", [config_map("edited", "1"), config_map("deleted", "1"), config_map("intact", "1")]));
    let mark = host.mark();
    host.kill();
    ns.set("configmap/edited", "/data/key", Value::Null);
    ns.delete("configmap/deleted");
    host.start();
    ns.wait_field("configmap/edited", "/data/key", "1");
    ns.wait_field("configmap/deleted", "/data/key", "1");
    assert_eq!(host.writes_to("configmaps", mark).len(), 2);
}

#[test]
fn children_are_created_and_repaired_without_a_get() {
    let (ns, host) = start();
    let mark = host.mark();
    ns.deploy(bundle("app", [config_map("settings", "1"), service("web"), deployment("web", 1)]));
    ns.set("configmap/settings", "/data/key", "2");
    ns.wait_field("configmap/settings", "/data/key", "1");
    assert_eq!(host.gets_since(mark), [""; 0]);
}

#[test]
fn a_host_serves_only_its_namespaces() {
    let [first, second, other] = [(); 3].map(|()| Cluster::shared().namespace());
    other.apply(bundle("app", config_map("settings", "1")));
    let host = Host::new(&first).with_args(&["--namespace", &second.name]).started();
    first.deploy(bundle("app", config_map("settings", "1")));
    second.deploy(bundle("app", config_map("settings", "1")));
    host.settle();
    assert_eq!(other.find("configmap/settings"), None);
    assert_eq!(other.field("bundle/app", "/status/conditions"), Value::Null);
}

#[test]
fn a_cluster_wide_host_serves_every_namespace_and_outlives_the_api_server() {
    let cluster = Cluster::start(Options { controllers: false, ..Options::default() });
    let _host = Host::new(&cluster.namespace()).cluster_wide().started();
    let ns = cluster.namespace();
    ns.deploy(bundle("app", config_map("settings", "1")));

    cluster.restart_api_server();
    ns.deploy(bundle("app", config_map("settings", "2")));
    assert_eq!(ns.field("configmap/settings", "/data/key"), "2");
}

#[test]
fn sigterm_stops_the_host_cleanly_and_leaves_the_children() {
    let (ns, host) = start();
    ns.deploy(bundle("app", config_map("settings", "1")));
    let mark = host.mark();
    assert_eq!(host.stop().code(), Some(0));
    assert!(!host.requests_since(mark).iter().any(Request::is_write));
    assert_eq!(ns.field("configmap/settings", "/data/key"), "1");
    assert!(host.log_entries().iter().all(|entry| entry["level"] != "ERROR"));
}

#[test]
fn a_host_killed_halfway_leaves_nothing_that_the_next_cannot_prune() {
    let (ns, host, proxy) = start_proxied();
    proxy.hold("PATCH", "/bundles/app/status");
    ns.apply(bundle("app", [config_map("kept", "1"), config_map("dropped", "1")]));
    ns.wait_exists("configmap/dropped");
    host.kill();
    proxy.release();

    ns.apply(bundle("app", config_map("kept", "2")));
    host.start();
    ns.wait_gone("configmap/dropped");
    ns.wait_field("configmap/kept", "/data/key", "2");
}
