//! `trimtab.dev/wave`, and what a Bundle puts first by itself.

use trimtab_tests::{objects::*, *};

fn in_wave(wave: i32, child: Value) -> Value {
    child.annotated("trimtab.dev/wave", &wave.to_string())
}

fn database_then_settings(image: &str, value: &str) -> Value {
    bundle("app", [in_wave(10, config_map("settings", value)), in_wave(9, deployment("database", 1).with_image(image))])
}

#[test]
fn a_wave_is_created_only_once_the_one_before_is_healthy() {
    let (ns, host) = start();
    ns.apply(database_then_settings("db:unready", "1"));
    ns.wait_field("deployment/database", "/status/replicas", 1);
    ns.wait_condition("bundle/app", "Reconciling", "True", "waits for wave 9");
    host.assert_quiet_across_restart();
    assert_eq!(ns.find("configmap/settings"), None);

    ns.release_pods();
    ns.wait_ready("bundle/app");
    assert_eq!(ns.field("configmap/settings", "/data/key"), "1");
}

#[test]
fn behind_an_unhealthy_wave_drift_is_repaired_but_a_change_waits() {
    let (ns, host) = start();
    ns.deploy(database_then_settings("db:1", "1"));
    ns.apply(database_then_settings("db:unready", "1"));
    ns.wait_field("deployment/database", "/status/replicas", 2);
    ns.set("configmap/settings", "/data/key", "edited");
    ns.wait_field("configmap/settings", "/data/key", "1");

    ns.apply(database_then_settings("db:unready", "2"));
    ns.wait_condition("bundle/app", "Reconciling", "True", "waits for wave 9");
    host.settle();
    assert_eq!(ns.field("configmap/settings", "/data/key"), "1");
    ns.release_pods();
    ns.wait_field("configmap/settings", "/data/key", "2");
}

#[test]
fn teardown_runs_backwards_and_waits_for_each_wave_to_go() {
    let (ns, host) = start();
    ns.deploy(bundle("app", [config_map("first", "1"), in_wave(1, config_map("second", "1"))]));
    ns.set("configmap/second", "/metadata/finalizers", json!(["test.trimtab.dev/hold"]));
    ns.delete("bundle/app");
    ns.wait_until("configmap/second", "to terminate", |it| it["metadata"]["deletionTimestamp"].is_string());
    host.settle();
    assert_eq!(ns.field("configmap/first", "/metadata/deletionTimestamp"), Value::Null);

    ns.set("configmap/second", "/metadata/finalizers", Value::Null);
    ns.wait_gone("bundle/app");
    assert_eq!(ns.find("configmap/first"), None);
}

#[test]
fn a_wave_that_is_no_number_is_refused_by_name() {
    let (ns, _host) = start();
    let said = ns.deploy_stalled(bundle("app", config_map("settings", "1").annotated("trimtab.dev/wave", "last")));
    assert!(said.contains("settings") && said.contains("trimtab.dev/wave"), "{said}");
}

#[test]
fn crds_and_namespaces_go_first_and_stay_on_removal_unless_they_say_delete() {
    let ns = Cluster::shared().namespace();
    let [kept, doomed] = ["kept", "doomed"].map(|name| format!("{}-{name}", ns.name));
    let host = Host::new(&ns).with_args(&["--namespace", &kept]).started();
    ns.grant("admin", "ClusterRoleBinding", "cluster-admin");
    let as_admin = |resources: Vec<Value>| bundle("app", resources).with("/spec/serviceAccountName", "admin");
    let namespace = object("v1", "Namespace", &kept);
    let mark = host.mark();
    ns.deploy(as_admin(vec![
        custom("Heirloom", "one", json!({})).with("/metadata/namespace", kept.as_str()),
        crd("Heirloom", "Namespaced"),
        namespace.clone(),
        object("v1", "Namespace", &doomed).annotated("trimtab.dev/on-remove", "delete"),
    ]));
    let mut writes = host.writes_since(mark);
    writes.retain(|write| !write.acting_as.is_empty());
    let resources: Vec<&str> = writes.iter().map(|write| &*write.resource).collect();
    assert_eq!(resources, ["customresourcedefinitions", "namespaces", "namespaces", "heirlooms"]);
    host.assert_quiet_across_restart();

    // The CRD is dropped from the Bundle, and the Namespace outlives it.
    ns.apply(as_admin(vec![namespace]));
    ns.wait_gone(&format!("namespace/{doomed}"));
    ns.wait_ready("bundle/app");
    ns.delete("bundle/app");
    ns.wait_gone("bundle/app");
    for target in ["crd/heirlooms.test.trimtab.dev".into(), format!("namespace/{kept}")] {
        let metadata = ns.field(&target, "/metadata");
        assert!(metadata["deletionTimestamp"].is_null() && metadata["ownerReferences"].is_null(), "{metadata}");
    }
    assert_eq!(ns.cluster.namespace_named(&kept).names("heirlooms"), [""; 0]);
}

#[test]
fn a_bundle_that_deletes_its_own_namespace_does_not_wait_for_it() {
    let (ns, _host) = start();
    let home = object("v1", "Namespace", &ns.name).annotated("trimtab.dev/adopt", "true");
    ns.deploy(as_admin(&ns, home.annotated("trimtab.dev/on-remove", "delete")));
    ns.delete("bundle/app");
    ns.wait_gone(&format!("namespace/{}", ns.name));
}
