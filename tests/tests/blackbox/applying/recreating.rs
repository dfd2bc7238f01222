//! Immutable fields, and fields that only look so.

use super::*;

const RECREATE: &str = "trimtab.dev/recreate";

#[track_caller]
fn assert_recreated_only_when_allowed(ns: &Namespace, before: Value, pointer: &str, value: Value) {
    let (target, after) = (target_of(&before), before.clone().with(pointer, value.clone()));
    ns.deploy(as_admin(ns, before));
    let uid = ns.uid(&target);
    let said = ns.deploy_stalled(as_admin(ns, after.clone()));
    assert!(said.starts_with("RecreateRefused"), "{said}");
    ns.deploy(as_admin(ns, after.annotated(RECREATE, "allow")));
    assert_eq!(ns.field(&target, pointer), value);
    assert_ne!(ns.uid(&target), uid, "{target}");
}

#[test]
fn any_built_in_kind_with_immutable_fields_is_recreated_when_that_is_allowed() {
    let (ns, host) = start();
    let storage = |kind| object("storage.k8s.io/v1", kind, &ns.name);
    let set = workload("ReplicaSet", "web").with("/spec/template/metadata/labels/tier", "a");
    for (before, pointer, value) in [
        (bare_pod("web", "app:1"), "/spec/containers/0/args", json!(["new"])),
        (
            bare_pod("other", "app:1").with("/spec/containers/0/env", json!([{"name": "A"}, {"name": "B"}])),
            "/spec/containers/0/env",
            json!([{"name": "A"}]),
        ),
        (storage("CSIDriver").with("/spec/attachRequired", true), "/spec/attachRequired", json!(false)),
        (set, "/spec/selector/matchLabels/tier", json!("a")),
        (object("v1", "ResourceQuota", "all").with("/spec/hard/pods", "9"), "/spec/scopes", json!(["BestEffort"])),
    ] {
        assert_recreated_only_when_allowed(&ns, before, pointer, value);
    }
    host.assert_quiet_across_restart();
}

#[test]
fn young_kinds_are_recreated_likewise_on_newest_kubernetes() {
    let (ns, host) = start();
    let class = object("storage.k8s.io/v1", "VolumeAttributesClass", &ns.name).with("/driverName", "a");
    assert_recreated_only_when_allowed(&ns, class.with("/parameters/a", "1"), "/parameters/a", json!("2"));
    let request = json!([{"name": "gpu", "exactly": {"deviceClassName": "a"}}]);
    let template =
        object("resource.k8s.io/v1", "ResourceClaimTemplate", "gpu").with("/spec/spec/devices/requests", request);
    assert_recreated_only_when_allowed(
        &ns,
        template,
        "/spec/spec/devices/requests/0/exactly/deviceClassName",
        json!("b"),
    );
    host.assert_quiet_across_restart();
}

#[test]
fn a_pods_image_labels_and_further_tolerations_change_in_place_whatever_admission_added() {
    let (ns, host) = start();
    let _webhook = Webhook::mutating(&ns, &["pods"], |pod| {
        if pod["metadata"]["uid"].is_null() {
            pod["spec"]["nodeSelector"]["pool"] = "injected".into();
        }
    });
    let pod = |image, keys: &[&str]| {
        let tolerations = keys.iter().map(|key| json!({"key": key, "operator": "Exists"})).collect::<Value>();
        let pod = bare_pod("web", image).with("/spec/tolerations", tolerations).with("/spec/nodeSelector/os", "linux");
        bundle("app", pod.annotated(RECREATE, "allow").with("/metadata/labels/count", keys.len().to_string()))
    };
    ns.deploy(pod("app:1", &["a"]));
    let uid = ns.uid("pod/web");
    ns.deploy(pod("app:2", &["a", "b"]));
    let live = ns.get("pod/web");
    assert_eq!((&live["metadata"]["uid"], &live["spec"]["containers"][0]["image"]), (&uid, &json!("app:2")));
    assert!(live["spec"]["tolerations"].to_string().contains(r#""key":"b""#), "{live}");
    host.assert_quiet_across_restart();
}

#[test]
fn a_service_turns_headless_under_a_quota_of_one_service() {
    let (ns, _host) = start();
    ns.deploy(bundle("app", service("web")));
    ns.apply(object("v1", "ResourceQuota", "one").with("/spec/hard/services", "1"));
    ns.wait_field("resourcequota/one", "/status/used/services", "1");
    ns.apply(bundle("app", service("web").with("/spec/clusterIP", "None")));
    ns.wait_field("service/web", "/spec/clusterIP", "None");
}

#[test]
fn a_suspended_job_that_never_started_is_moved_to_other_nodes_in_place() {
    let (ns, _host) = start();
    const SELECTOR: &str = "/spec/template/spec/nodeSelector";
    let parent =
        |pool: Value, image| bundle("app", job("once", image).with("/spec/suspend", true).with(SELECTOR, pool));
    ns.apply(parent(Value::Null, "app:1"));
    let uid = ns.wait_exists("job/once")["metadata"]["uid"].take();
    for pool in [json!({"pool": "a"}), json!({"pool": "b"})] {
        ns.apply(parent(pool.clone(), "app:1"));
        ns.wait_field("job/once", SELECTOR, pool);
    }
    assert!(ns.deploy_stalled(parent(json!({"pool": "c"}), "app:2")).starts_with("RecreateRefused"));
    ns.deploy(parent(json!({"pool": "c"}), "app:1").with("/spec/resources/0/spec/suspend", false));
    assert_eq!(ns.uid("job/once"), uid);
}

#[test]
fn a_value_that_is_left_to_others_is_not_lost_to_a_recreate_unasked() {
    let (ns, _host) = start();
    let blank = secret("login", "").annotated("trimtab.dev/leave-to-others", "/data/*");
    ns.deploy(bundle("app", blank.clone()));
    ns.set("secret/login", "/data/key", "bWFkZQ==");
    assert!(ns.deploy_stalled(bundle("app", blank.with("/type", "example.com/key"))).starts_with("RecreateRefused"));
    assert_eq!(ns.field("secret/login", "/data/key"), "bWFkZQ==");
}

#[test]
fn a_pods_deadline_is_shortened_in_place_and_extended_by_a_recreate() {
    let (ns, _host) = start();
    let pod = bare_pod("one", "app:1").annotated("trimtab.dev/recreate", "allow");
    let [first, shorter, longer] = [2_000, 1_000, 3_000].map(|seconds| {
        ns.deploy(bundle("app", pod.clone().with("/spec/activeDeadlineSeconds", seconds)));
        ns.uid("pod/one")
    });
    assert!(first == shorter && shorter != longer);
}
