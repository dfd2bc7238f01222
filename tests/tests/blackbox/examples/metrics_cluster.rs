//! `plugins/examples/metrics-cluster`.

use trimtab_tests::{objects::*, *};

const IMAGE: &str = "/spec/template/spec/containers/0/image";

fn start() -> (Namespace, Host, Value) {
    super::start_with("metrics-cluster")
}

/// Defines another project's kind, without its schema.
fn define(ns: &Namespace, group: &str, kind: &str) {
    let definition = crd(kind, "Namespaced")
        .with("/metadata/name", format!("{}s.{group}", kind.to_lowercase()))
        .with("/spec/group", group)
        .annotated("api-approved.kubernetes.io", "unapproved, for tests");
    ns.apply(definition);
    ns.list(kind);
}

/// A cluster of these components, and nothing optional.
fn only(sample: &Value, components: Value) -> Value {
    sample.clone().with("/spec", components.with("/image", "metrics:1").with("/scrape", false))
}

#[test]
fn the_sample_comes_up_whole() {
    let (ns, host, sample) = start();
    ns.deploy(sample);
    assert_eq!(ns.field("statefulset/metrics-storage", "/spec/updateStrategy/type"), "OnDelete");
    assert_eq!(ns.names("pvc"), ["data-metrics-storage-0", "data-metrics-storage-1"]);
    assert_eq!(ns.names("deployments"), ["metrics-insert", "metrics-select"]);
    assert_eq!(ns.names("services"), ["metrics-insert", "metrics-select", "metrics-storage"]);
    assert_eq!(ns.field("service/metrics-storage", "/spec/clusterIP"), "None");
    ns.wait_field("pdb/metrics-storage", "/status/currentHealthy", 2);
    assert_eq!(ns.field("ingress/metrics", "/spec/rules/0/host"), "metrics.example.com");

    let account = ns.field("deployment/metrics-select", "/spec/template/spec/serviceAccountName");
    let user = format!("--as=system:serviceaccount:{}:{}", ns.name, account.as_str().unwrap());
    ns.kubectl(&["auth", "can-i", "list", "endpointslices.discovery.k8s.io", &user], "").success();
    host.assert_quiet_across_restart();
}

#[test]
fn a_new_image_reaches_storage_a_pod_at_a_time_then_select_then_insert() {
    let (ns, host, sample) = start();
    ns.deploy(sample.clone());
    ns.apply(sample.with("/spec/image", "metrics:unready"));
    let workloads = ["statefulset/metrics-storage", "deployment/metrics-select", "deployment/metrics-insert"];
    for (new_pods, updated_workloads) in [(1, 1), (2, 1), (3, 2), (4, 3)] {
        let is_new = |pod: &&Value| pod["spec"]["containers"][0]["image"] == "metrics:unready";
        let count = || ns.list("pods").iter().filter(is_new).count();
        eventually(&format!("new Pod {new_pods}"), || (count() >= new_pods).then_some(()).ok_or(count().to_string()));
        if new_pods == 2 {
            host.restart();
        }
        host.settle();
        assert_eq!(count(), new_pods);
        let updated: Vec<&str> = workloads.into_iter().filter(|it| ns.field(it, IMAGE) == "metrics:unready").collect();
        assert_eq!(updated, workloads[..updated_workloads]);
        ns.release_pods();
    }
    ns.wait_ready("metricscluster/metrics");
    host.assert_quiet_across_restart();
}

#[test]
fn each_component_can_run_alone_and_is_pruned_when_it_is_dropped() {
    let (ns, host, sample) = start();
    let present = || ["statefulsets", "deployments", "services", "pdb"].map(|kind| ns.names(kind).join(" "));
    for (components, expected) in [
        (json!({"storage": {"size": "1Gi"}}), ["metrics-storage", "", "metrics-storage", "metrics-storage"]),
        (json!({"select": {}}), ["", "metrics-select", "metrics-select", ""]),
        (json!({"insert": {}}), ["", "metrics-insert", "metrics-insert", ""]),
        (json!({"expose": {"host": "metrics.example.com"}}), [""; 4]),
    ] {
        ns.deploy(only(&sample, components));
        assert_eq!(present(), expected);
    }
    assert_eq!(ns.find("ingress/metrics"), None);
    assert_eq!(ns.names("pvc"), ["data-metrics-storage-0"]);
    host.assert_quiet_across_restart();
}

#[test]
fn it_is_exposed_by_an_ingress_or_an_http_route_or_not_at_all() {
    let (ns, host, sample) = start();
    define(&ns, "gateway.networking.k8s.io", "HTTPRoute");
    let cluster = only(&sample, json!({"select": {}}));
    let exposed = cluster.clone().with("/spec/expose/host", "metrics.example.com");
    ns.deploy(exposed.clone());
    assert_eq!(ns.field("ingress/metrics", "/spec/rules/0/http/paths/0/backend/service/name"), "metrics-select");

    ns.deploy(exposed.with("/spec/expose/gateway/name", "public"));
    assert_eq!(ns.field("httproute/metrics", "/spec/parentRefs/0/name"), "public");
    assert_eq!(ns.field("httproute/metrics", "/spec/rules/0/backendRefs/0/name"), "metrics-select");
    assert_eq!(ns.find("ingress/metrics"), None);
    host.assert_quiet_across_restart();

    ns.deploy(cluster);
    assert_eq!(ns.find("httproute/metrics"), None);
}

#[test]
fn each_component_is_scraped_with_the_backup_port_while_backup_is_on_and_by_any_selector() {
    let (ns, host, sample) = start();
    define(&ns, "monitoring.coreos.com", "ServiceMonitor");
    let expressions = json!({"matchExpressions": [{"key": "app.kubernetes.io/component", "operator": "Exists"}]});
    let cluster = sample
        .with("/spec/scrape", true)
        .with("/spec/storage/replicas", 1)
        .with("/spec/select/scrapeSelector", expressions.clone());
    ns.deploy(cluster.clone());
    let scrape = |role, field| ns.field(&format!("servicemonitor/metrics-{role}"), field);
    assert_eq!(scrape("storage", "/spec/endpoints"), json!([{"port": "http"}, {"port": "backup"}]));
    assert_eq!(ns.field("service/metrics-storage", "/spec/ports/1/name"), "backup");
    assert_eq!(scrape("select", "/spec/selector"), expressions);
    assert_eq!(scrape("insert", "/spec/endpoints"), json!([{"port": "http"}]));
    let labels = ns.field("service/metrics-insert", "/metadata/labels");
    let selector = scrape("insert", "/spec/selector/matchLabels");
    assert!(selector.as_object().unwrap().iter().all(|(key, value)| labels[key] == *value), "{selector} {labels}");

    ns.deploy(cluster.with("/spec/storage/backup", false));
    assert_eq!(scrape("storage", "/spec/endpoints"), json!([{"port": "http"}]));
    host.assert_quiet_across_restart();
}

#[test]
fn the_password_is_generated_once_and_a_host_that_has_not_seen_it_does_not_replace_it() {
    let ns = Cluster::shared().namespace();
    let mut behind = Host::new(&ns).with_plugin("metrics-cluster");
    let proxy = Proxy::before(&mut behind);
    behind.start();
    proxy.hold("PATCH", "/secrets/metrics-password");
    let cluster = only(&super::file_of("metrics-cluster", "sample.yaml"), json!({}));
    ns.apply(cluster.clone());
    proxy.wait_held();

    let ahead = Host::new(&ns).with_plugin("metrics-cluster").started();
    let password = ns.wait_exists("secret/metrics-password");
    ahead.stop();
    proxy.release();
    ns.deploy(cluster.clone().with("/spec/select", json!({})));
    behind.assert_quiet_across_restart();
    assert_eq!(ns.get("secret/metrics-password"), password);

    ns.deploy(cluster.with("/metadata/name", "other"));
    assert_ne!(ns.field("secret/other-password", "/data/password"), password["data"]["password"]);
}
