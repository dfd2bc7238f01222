//! A parent is Ready only when its children are.

use trimtab_tests::{objects::*, *};

const APP: &str = "bundle/app";

fn later() -> Value {
    config_map("later", "1").annotated("trimtab.dev/wave", "1")
}

fn foreign_crd(group: &str, kind: &str) -> Value {
    crd_with_status(kind)
        .with("/metadata/name", format!("{}s.{group}", kind.to_lowercase()))
        .annotated("api-approved.kubernetes.io", "unapproved, for tests")
        .with("/spec/group", group)
}

fn conditions(kind: &str, status: &str, reason: &str) -> Value {
    json!([{"type": kind, "status": status, "reason": reason, "message": "so it says"}])
}

#[test]
fn a_pod_is_ready_once_it_runs_or_has_succeeded() {
    // With no node, so that the Pod stays as the test says.
    let ns = Cluster::start(Options { controllers: false, ..Options::default() }).namespace();
    let _host = Host::new(&ns).started();
    ns.apply([object("v1", "ServiceAccount", "default"), bundle("app", bare_pod("web", "app:1"))]);
    ns.wait_condition(APP, "Ready", "False", "PodPending");
    for (phase, conditions, condition, said) in [
        ("Pending", conditions("PodScheduled", "False", "Unschedulable"), "Reconciling", "Unschedulable"),
        ("Running", conditions("Ready", "True", ""), "Ready", ""),
        ("Running", conditions("Ready", "False", ""), "Reconciling", "PodNotReady"),
        ("Succeeded", conditions("Ready", "False", "PodCompleted"), "Ready", ""),
    ] {
        ns.set("pod/web/status", "/status", json!({"phase": phase, "conditions": conditions}));
        ns.wait_condition(APP, condition, "True", said);
    }
}

#[test]
fn a_crd_that_is_not_established_is_not_ready() {
    let (ns, _host) = start();
    let named = |kind| crd(kind, "Namespaced").with("/spec/names/shortNames", json!(["contested"]));
    ns.apply(named("Incumbent"));
    ns.list("incumbents");
    let said = ns.deploy_stalled(as_admin(&ns, named("Challenger")));
    assert!(said.contains("ShortNamesConflict"), "{said}");
}

#[test]
fn a_custom_resource_with_no_status_holds_the_next_wave_until_it_has_one_or_has_waited_long_enough() {
    let (ns, host) = start();
    ns.apply(crd_with_status("Kiln"));
    ns.apply([
        bundle("app", [custom("Kiln", "one", json!({})), later()]),
        bundle("mute", custom("Kiln", "two", json!({}))),
    ]);
    let created = ns.wait_exists("kiln/one");
    host.settle();
    // On a machine this slow, the wait is over already.
    let age = jiff::Timestamp::now().as_second() - seconds(&created["metadata"]["creationTimestamp"]);
    assert!(age >= 30 || ns.find("configmap/later").is_none());
    ns.set("kiln/one/status", "/status/phase", "Hot");
    ns.wait_ready(APP);

    let conditions = ns.wait_ready("bundle/mute")["status"]["conditions"].take();
    let ready = conditions.as_array().unwrap().iter().find(|it| it["type"] == "Ready").unwrap();
    assert!(
        seconds(&ready["lastTransitionTime"]) >= seconds(&ns.field("kiln/two", "/metadata/creationTimestamp")) + 30
    );
}

fn seconds(time: &Value) -> i64 {
    time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second()
}

#[test]
fn gateways_routes_and_argo_rollouts_are_not_ready_for_the_reason_that_they_give() {
    let (ns, _host) = start();
    const GATEWAYS: &str = "gateway.networking.k8s.io";
    let route = |status| json!({"parents": [{"parentRef": {"name": "edge"}, "conditions": conditions("Accepted", status, "NotAllowed")}]});
    let gateway = |status| json!({"conditions": conditions("Programmed", status, "NoAddress")});
    let aborted = json!({"abort": true, "phase": "Degraded", "message": "analysis failed"});
    for (group, kind, bad, said, good) in [
        (GATEWAYS, "Gateway", gateway("False"), "NoAddress", gateway("True")),
        (GATEWAYS, "GRPCRoute", route("False"), "NotAllowed", route("True")),
        ("argoproj.io", "Rollout", aborted, "analysis failed", json!({"abort": null, "phase": "Healthy"})),
    ] {
        ns.apply(foreign_crd(group, kind));
        let child = object(&format!("{group}/v1"), kind, "web").with("/spec/parentRefs", json!([{"name": "edge"}]));
        ns.apply(bundle("app", child));
        ns.wait_exists(&format!("{kind}/web"));
        ns.set(&format!("{kind}/web/status"), "/status", bad);
        ns.wait_condition(APP, "Ready", "False", said);
        ns.set(&format!("{kind}/web/status"), "/status", good);
        ns.wait_ready(APP);
    }
}

#[test]
fn a_replica_set_is_ready_with_its_pods() {
    let (ns, _host) = start();
    ns.apply(bundle("app", workload("ReplicaSet", "web").with_image("unready:1")));
    ns.wait_condition(APP, "Ready", "False", "0 of 1 replicas are available, and 1 exist");
    ns.release_pods();
    ns.wait_ready(APP);
}

#[test]
fn a_claim_with_the_beta_annotation_for_a_class_that_waits_for_a_pod_is_ready() {
    let ns = Cluster::start(Options { controllers: false, ..Options::default() }).namespace();
    let _host = Host::new(&ns).started();
    let class = object("storage.k8s.io/v1", "StorageClass", "lazy").with("/provisioner", "stand-in.trimtab.dev");
    ns.apply(class.with("/volumeBindingMode", "WaitForFirstConsumer"));
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim = object("v1", "PersistentVolumeClaim", "data").with("/spec", spec);
    ns.deploy(bundle("app", claim.annotated("volume.beta.kubernetes.io/storage-class", "lazy")));
    assert_eq!(ns.field("pvc/data", "/status/phase"), "Pending");
}

#[test]
fn a_controller_sees_a_job_that_its_ttl_removed_as_it_ended() {
    let ns = Cluster::shared().namespace();
    ns.apply(crd_with_status("Puppet"));
    ns.list("puppets");
    let host = Host::new(&ns).with_plugin("puppet");
    host.put_file("puppet.yaml", json!({"config": {"part": "part"}}).to_string());
    host.start();
    let jobs = [("bad", "failing:1"), ("good", "app:1")]
        .map(|(name, image)| job(name, image).with("/spec/ttlSecondsAfterFinished", 0));
    ns.apply(custom("Puppet", "show", json!({"part": {"children": jobs, "reportsChildren": true}})));
    ns.wait_field("puppet/show", "/status/children", json!(["gone and failed", "gone and ready"]));
}
