//! Any kind can be a child: custom or built in, namespaced or not.

use trimtab_tests::{objects::*, *};

#[test]
fn a_custom_child_is_created_repaired_and_pruned() {
    let (ns, host) = start();
    ns.apply(crd("Widget", "Namespaced"));
    ns.deploy(bundle("app", [custom("Widget", "one", json!({"size": 1})), config_map("settings", "1")]));
    ns.set("widget/one", "/spec/size", 2);
    ns.wait_field("widget/one", "/spec/size", 1);
    host.assert_quiet_across_restart();

    ns.deploy(bundle("app", config_map("settings", "1")));
    ns.wait_gone("widget/one");
}

#[test]
fn a_custom_childs_ready_condition_decides_the_parents() {
    let (ns, _host) = start();
    ns.apply(crd_with_status("Kiln"));
    ns.apply(bundle("app", custom("Kiln", "one", json!({}))));
    ns.wait_exists("kiln/one");
    let report = |status| {
        let ready = json!([{"type": "Ready", "status": status, "reason": "Warming", "message": "still cold"}]);
        ns.set("kiln/one/status", "/status/conditions", ready);
    };
    report("False");
    ns.wait_condition("bundle/app", "Ready", "False", "still cold");
    report("True");
    ns.wait_ready("bundle/app");
}

#[test]
fn a_kind_that_is_not_installed_waits_alone_until_its_crd_arrives() {
    let (ns, _host) = start();
    ns.apply(bundle("app", [custom("Latecomer", "one", json!({})), config_map("settings", "1")]));
    ns.wait_condition("bundle/app", "Ready", "False", "Latecomer");
    ns.wait_exists("configmap/settings");

    ns.apply(crd("Latecomer", "Namespaced"));
    ns.wait_ready("bundle/app");
    ns.get("latecomer/one");
}

#[test]
fn a_bundle_can_bring_a_cluster_scoped_kind_and_an_object_of_it() {
    let (ns, host) = start();
    ns.deploy(as_admin(&ns, [custom("Beacon", "one", json!({"lit": true})), crd("Beacon", "Cluster")]));
    assert_eq!(ns.field("beacon/one", "/spec/lit"), true);
    host.assert_quiet_across_restart();
}

#[test]
fn a_cluster_scoped_child_has_no_owner_reference_and_goes_with_its_parent() {
    let (ns, host) = start();
    let role = object("rbac.authorization.k8s.io/v1", "ClusterRole", &ns.name).with("/metadata/labels/tier", "1");
    let target = format!("clusterrole/{}", ns.name);
    ns.deploy(as_admin(&ns, role));
    assert_eq!(ns.field(&target, "/metadata/ownerReferences"), Value::Null);
    ns.set(&target, "/metadata/labels/tier", "2");
    ns.wait_field(&target, "/metadata/labels/tier", "1");
    host.assert_quiet_across_restart();

    ns.delete("bundle/app");
    ns.wait_gone("bundle/app");
    assert_eq!(ns.find(&target), None);
}

#[test]
fn a_child_in_another_namespace_has_no_owner_reference_and_goes_with_its_parent() {
    let [ns, other] = [(); 2].map(|()| Cluster::shared().namespace());
    let _host = Host::new(&ns).with_args(&["--namespace", &other.name]).started();
    ns.deploy(as_admin(&ns, config_map("far", "1").with("/metadata/namespace", other.name.as_str())));
    assert_eq!(other.field("configmap/far", "/metadata/ownerReferences"), Value::Null);

    ns.delete("bundle/app");
    ns.wait_gone("bundle/app");
    assert_eq!(other.find("configmap/far"), None);
}
