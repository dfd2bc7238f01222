//! Who decides how many replicas a Deployment has.

use trimtab_tests::{objects::*, *};

const WEB: &str = "deployment/web";
const REPLICAS: &str = "/spec/replicas";
const IMAGE: &str = "/spec/template/spec/containers/0/image";

fn assert_always_had(ns: &Namespace, since: &Value, replicas: u32) {
    let counts: Vec<Value> = ns.versions_since(since).iter().map(|web| web["spec"]["replicas"].clone()).collect();
    assert!(!counts.is_empty() && counts.iter().all(|count| *count == replicas), "{counts:?}");
}

#[test]
fn with_no_count_in_the_parent_it_starts_at_one_and_scaling_by_hand_stays() {
    let (ns, host) = start();
    let written = ns.apply(bundle("app", workload("Deployment", "web")));
    ns.wait_ready("bundle/app");
    assert_eq!(ns.field(WEB, REPLICAS), 1);

    ns.scale(WEB, 3);
    ns.wait_field(WEB, "/status/availableReplicas", 3);
    host.assert_quiet_across_restart();
    assert_eq!(ns.field(WEB, REPLICAS), 3);
    assert_eq!(ns.field("bundle/app", "/spec"), written["spec"]);

    ns.deploy(bundle("app", workload("Deployment", "web").with_image("app:2")));
    assert_eq!(ns.field(WEB, REPLICAS), 3);
}

#[test]
fn the_parents_count_undoes_scaling_by_hand() {
    let (ns, host) = start();
    ns.deploy(bundle("app", deployment("web", 2)));
    ns.scale(WEB, 3);
    ns.wait_field(WEB, REPLICAS, 2);
    ns.wait_until(WEB, "to settle", |web| {
        web["status"]["observedGeneration"] == web["metadata"]["generation"] && web["status"]["replicas"] == 2
    });
    ns.wait_ready("bundle/app");
    host.assert_quiet_across_restart();
}

#[test]
fn a_count_that_the_parent_stops_giving_stays_and_no_watcher_sees_one() {
    let (ns, host) = start();
    ns.deploy(bundle("app", deployment("web", 6)));
    let before = ns.get(WEB);
    ns.deploy(bundle("app", workload("Deployment", "web")));
    ns.deploy(bundle("app", workload("Deployment", "web").with_image("app:2")));
    host.assert_quiet_across_restart();
    assert_always_had(&ns, &before, 6);
}

fn assert_autoscaled_count_survives_a_new_image(ns: &Namespace, host: &Host, parent: impl Fn(Value) -> Value) {
    ns.deploy(parent(deployment("web", 2)));
    ns.scale(WEB, 5);
    let scaled = ns.get(WEB);
    ns.deploy(parent(deployment("web", 2).with_image("app:2")));
    assert_eq!(ns.field(WEB, IMAGE), "app:2");
    host.assert_quiet_across_restart();
    assert_always_had(ns, &scaled, 5);
}

#[test]
fn the_count_of_our_own_autoscaler_survives_a_new_image() {
    let (ns, host) = start();
    assert_autoscaled_count_survives_a_new_image(&ns, &host, |web| bundle("app", [web, hpa("web")]));
}

#[test]
fn the_count_of_someone_elses_autoscaler_survives_a_new_image() {
    let (ns, host) = start();
    let as_keda_makes_it = hpa("web")
        .with("/metadata/name", "keda-hpa-web")
        .with("/metadata/labels", json!({"app.kubernetes.io/managed-by": "keda-operator"}));
    ns.apply(as_keda_makes_it);
    assert_autoscaled_count_survives_a_new_image(&ns, &host, |web| bundle("app", web));
}

#[test]
fn an_autoscaler_of_another_workload_does_not_count() {
    let (ns, _host) = start();
    ns.apply([hpa("other"), hpa("web").with("/spec/scaleTargetRef/kind", "StatefulSet")]);
    ns.deploy(bundle("app", deployment("web", 2)));
    ns.scale(WEB, 5);
    ns.wait_field(WEB, REPLICAS, 2);
}

#[test]
fn scaling_between_our_read_and_our_write_stays() {
    let ns = Cluster::shared().namespace();
    let mut host = Host::new(&ns);
    let proxy = Proxy::before(&mut host);
    host.start();
    ns.deploy(bundle("app", [deployment("web", 2), hpa("web")]));
    ns.scale(WEB, 5);
    let mark = host.mark();

    proxy.hold("PATCH", "/deployments/web");
    ns.apply(bundle("app", [deployment("web", 2).with_image("app:2"), hpa("web")]));
    proxy.wait_held();
    ns.scale(WEB, 7);
    let scaled = ns.get(WEB);
    proxy.release();

    ns.wait_field(WEB, IMAGE, "app:2");
    assert_eq!(host.writes_to("deployments", mark)[0].code, Some(409));
    assert_always_had(&ns, &scaled, 7);
}

#[test]
fn the_parents_count_returns_when_the_autoscaler_is_deleted() {
    let (ns, host) = start();
    ns.apply(hpa("web"));
    ns.deploy(bundle("app", deployment("web", 2)));
    ns.scale(WEB, 5);
    ns.wait_field(WEB, "/status/availableReplicas", 5);
    host.settle();
    assert_eq!(ns.field(WEB, REPLICAS), 5);

    ns.delete("hpa/web");
    ns.wait_field(WEB, REPLICAS, 2);
}

#[test]
fn a_deployment_that_an_autoscaler_took_to_zero_stays_there() {
    let (ns, host) = start();
    ns.deploy(bundle("app", [deployment("web", 2), hpa("web")]));
    ns.scale(WEB, 0);
    let scaled = ns.get(WEB);
    ns.deploy(bundle("app", [deployment("web", 2).with_image("app:2"), hpa("web")]));
    host.assert_quiet_across_restart();
    assert_always_had(&ns, &scaled, 0);
}

#[test]
fn an_autoscaler_that_is_switched_off_is_deleted_once_and_the_parents_count_returns() {
    let (ns, host) = start();
    ns.deploy(bundle("app", [deployment("web", 2), hpa("web")]));
    ns.scale(WEB, 5);
    let mark = host.mark();
    ns.deploy(bundle("app", deployment("web", 2)));
    ns.wait_field(WEB, REPLICAS, 2);
    host.restart();
    assert_eq!(host.writes_to("horizontalpodautoscalers", mark), ["delete horizontalpodautoscalers/web"]);
}

#[test]
fn an_autoscaler_that_is_switched_off_and_already_absent_is_never_deleted() {
    let (ns, host) = start();
    ns.deploy(bundle("app", [deployment("web", 2), hpa("web")]));
    let mark = host.mark();
    host.stop();
    ns.delete("hpa/web");
    ns.apply(bundle("app", deployment("web", 2)));
    host.start();
    ns.wait_ready("bundle/app");
    host.assert_quiet_across_restart();
    assert_eq!(host.writes_to("horizontalpodautoscalers", mark), [""; 0]);
}

#[test]
fn a_create_only_autoscaler_keeps_what_was_tuned_by_hand() {
    let (ns, host) = start();
    let autoscaler = hpa("web").annotated("trimtab.dev/create-only", "true");
    ns.deploy(bundle("app", [deployment("web", 2), autoscaler.clone()]));
    let mark = host.mark();
    ns.set("hpa/web", "/spec/maxReplicas", 20);
    ns.deploy(bundle("app", [deployment("web", 2), autoscaler.with("/spec/maxReplicas", 4)]));
    host.assert_quiet_across_restart();
    assert_eq!(host.writes_to("horizontalpodautoscalers", mark), [""; 0]);
    assert_eq!(ns.field("hpa/web", "/spec/maxReplicas"), 20);
}
