//! Who decides how many replicas a workload has. Each case runs on a Deployment and a StatefulSet side by side.

use trimtab_tests::{objects::*, *};

const KINDS: [&str; 2] = ["Deployment", "StatefulSet"];
const TARGETS: [&str; 2] = [WEB, "statefulset/web"];
const WEB: &str = "deployment/web";
const REPLICAS: &str = "/spec/replicas";
const IMAGE: &str = "/spec/template/spec/containers/0/image";

fn workloads(replicas: Option<u32>, image: &str) -> Vec<Value> {
    KINDS.map(|kind| workload(kind, "web").with(REPLICAS, replicas).with_image(image)).into()
}

fn autoscalers() -> Vec<Value> {
    let named = |kind: &str| hpa("web").with("/metadata/name", kind.to_lowercase());
    KINDS.map(|kind| named(kind).with("/spec/scaleTargetRef/kind", kind)).into()
}

/// Scales both, and returns them as they are then.
fn scale(ns: &Namespace, replicas: u32) -> [Value; 2] {
    TARGETS.map(|target| {
        ns.scale(target, replicas);
        ns.get(target)
    })
}

fn wait_settled_at(ns: &Namespace, replicas: u32) {
    for target in TARGETS {
        ns.wait_until(target, &format!("to settle at {replicas}"), |it| {
            let counts = [&it["spec"]["replicas"], &it["status"]["replicas"], &it["status"]["availableReplicas"]];
            it["status"]["observedGeneration"] == it["metadata"]["generation"]
                && counts.iter().all(|it| **it == replicas)
        });
    }
    ns.wait_ready("bundle/app");
}

fn assert_always_had(ns: &Namespace, since: &[Value], replicas: u32) {
    for earlier in since {
        let counts: Vec<Value> = ns.versions_since(earlier).iter().map(|it| it["spec"]["replicas"].clone()).collect();
        assert!(!counts.is_empty() && counts.iter().all(|count| *count == replicas), "{}: {counts:?}", earlier["kind"]);
    }
}

#[test]
fn with_no_count_in_the_parent_it_starts_at_one_and_scaling_by_hand_stays() {
    let (ns, host) = start();
    let written = ns.apply(bundle("app", workloads(None, "app:1")));
    ns.wait_ready("bundle/app");
    assert_eq!(TARGETS.map(|target| ns.field(target, REPLICAS)), [1, 1]);

    let scaled = scale(&ns, 3);
    wait_settled_at(&ns, 3);
    host.assert_quiet_across_restart();
    assert_eq!(ns.field("bundle/app", "/spec"), written["spec"]);

    ns.deploy(bundle("app", workloads(None, "app:2")));
    assert_always_had(&ns, &scaled, 3);
}

#[test]
fn the_parents_count_undoes_scaling_by_hand() {
    let (ns, host) = start();
    ns.deploy(bundle("app", workloads(Some(2), "app:1")));
    scale(&ns, 3);
    wait_settled_at(&ns, 2);
    host.assert_quiet_across_restart();
}

#[test]
fn a_count_that_the_parent_stops_giving_stays_and_no_watcher_sees_one() {
    let (ns, host) = start();
    ns.deploy(bundle("app", workloads(Some(6), "app:1")));
    let before = TARGETS.map(|target| ns.get(target));
    ns.deploy(bundle("app", workloads(None, "app:1")));
    ns.deploy(bundle("app", workloads(None, "app:2")));
    host.assert_quiet_across_restart();
    assert_always_had(&ns, &before, 6);
}

fn assert_count_survives_a_new_image(ns: &Namespace, host: &Host, siblings: Vec<Value>, replicas: u32) {
    let parent = |image| bundle("app", [workloads(Some(2), image), siblings.clone()].concat());
    ns.deploy(parent("app:1"));
    let scaled = scale(ns, replicas);
    ns.deploy(parent("app:2"));
    assert_eq!(TARGETS.map(|target| ns.field(target, IMAGE)), ["app:2", "app:2"]);
    host.assert_quiet_across_restart();
    assert_always_had(ns, &scaled, replicas);
}

#[test]
fn the_count_of_our_own_autoscaler_survives_a_new_image() {
    let (ns, host) = start();
    assert_count_survives_a_new_image(&ns, &host, autoscalers(), 5);
}

#[test]
fn the_count_of_someone_elses_autoscaler_survives_a_new_image() {
    let (ns, host) = start();
    for autoscaler in autoscalers() {
        let name = format!("keda-hpa-{}", autoscaler["metadata"]["name"].as_str().unwrap());
        let labels = json!({"app.kubernetes.io/managed-by": "keda-operator"});
        ns.apply(autoscaler.with("/metadata/name", name).with("/metadata/labels", labels));
    }
    assert_count_survives_a_new_image(&ns, &host, Vec::new(), 5);
}

#[test]
fn a_workload_that_an_autoscaler_took_to_zero_stays_there() {
    let (ns, host) = start();
    assert_count_survives_a_new_image(&ns, &host, autoscalers(), 0);
}

#[test]
fn an_autoscaler_of_another_workload_does_not_count() {
    let (ns, _host) = start();
    ns.apply([hpa("other"), hpa("web").with("/spec/scaleTargetRef/kind", "ReplicaSet")]);
    ns.deploy(bundle("app", workloads(Some(2), "app:1")));
    scale(&ns, 5);
    wait_settled_at(&ns, 2);
}

#[test]
fn scaling_between_our_read_and_our_write_stays() {
    let (ns, host, proxy) = start_proxied();
    ns.apply(autoscalers());
    ns.deploy(bundle("app", workloads(Some(2), "app:1")));
    for (target, resource, image) in [(WEB, "deployments", "app:2"), (TARGETS[1], "statefulsets", "app:3")] {
        let mark = host.mark();
        proxy.hold("PATCH", &format!("/{resource}/web"));
        ns.apply(bundle("app", workloads(Some(2), image)));
        proxy.wait_held();
        ns.scale(target, 4);
        let scaled = ns.get(target);
        proxy.release();

        ns.wait_ready("bundle/app");
        assert_eq!(ns.field(target, IMAGE), image);
        assert_eq!(host.writes_to(resource, mark)[0].code, Some(409));
        assert_always_had(&ns, &[scaled], 4);
    }
}

#[test]
fn the_parents_count_returns_when_the_autoscaler_is_deleted() {
    let (ns, host) = start();
    ns.apply(autoscalers());
    ns.deploy(bundle("app", workloads(Some(2), "app:1")));
    scale(&ns, 5);
    host.settle();
    wait_settled_at(&ns, 5);

    ns.delete("hpa/deployment");
    ns.delete("hpa/statefulset");
    wait_settled_at(&ns, 2);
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
