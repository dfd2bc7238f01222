//! The right to create a Bundle gives no more than the `edit` role in its namespace.

use trimtab_tests::{objects::*, *};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn as_deployer(resources: impl Manifests) -> Value {
    bundle("app", resources).with("/spec/serviceAccountName", "deployer")
}

#[test]
fn without_an_account_a_bundle_gets_no_rbac_quota_or_object_outside_its_namespace() {
    let (ns, host) = start();
    let elsewhere = ns.cluster.namespace();
    let admin = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "admin"});
    let forbidden = [
        object(RBAC, "Role", "wanted"),
        object(RBAC, "RoleBinding", "wanted").with("/roleRef", admin),
        object(RBAC, "ClusterRole", &format!("{}-wanted", ns.name)),
        object("v1", "ResourceQuota", "wanted"),
        object("v1", "LimitRange", "wanted"),
        object("v1", "Namespace", &format!("{}-wanted", ns.name)),
        config_map("wanted", "1").with("/metadata/namespace", elsewhere.name.as_str()),
    ];
    let mark = host.mark();
    for child in forbidden {
        let said = ns.deploy_stalled(bundle("app", child.clone()));
        assert!(said.contains(child["kind"].as_str().unwrap()) && said.contains("serviceAccountName"), "{said}");
    }
    let writes = host.writes_since(mark);
    assert!(writes.iter().all(|write| ["bundles", "events"].contains(&write.resource.as_str())), "{writes:?}");
}

#[test]
fn with_an_account_every_write_to_a_child_is_made_as_that_account() {
    let (ns, host) = start();
    ns.grant("deployer", "RoleBinding", "admin");
    let mark = host.mark();
    ns.deploy(as_deployer([config_map("settings", "1"), object(RBAC, "Role", "reader")]));
    ns.deploy(as_deployer(config_map("settings", "2")));
    ns.wait_gone("role/reader");

    let writes = [host.writes_to("configmaps", mark), host.writes_to("roles", mark)].concat();
    assert_eq!(
        writes,
        ["patch configmaps/settings", "patch configmaps/settings", "patch roles/reader", "delete roles/reader"]
    );
    let deployer = format!("system:serviceaccount:{}:deployer", ns.name);
    assert!(writes.iter().all(|write| write.acting_as == deployer));
    host.assert_quiet_across_restart();
}

#[test]
fn what_the_account_may_not_write_is_reported_until_it_may() {
    let (ns, _host) = start();
    ns.grant("deployer", "RoleBinding", "view");
    ns.apply(as_deployer(config_map("settings", "1")));
    let said = ns.wait_condition("bundle/app", "Ready", "False", "forbidden");
    assert!(said.contains("deployer") && said.contains("settings"), "{said}");
    assert_eq!(ns.find("configmap/settings"), None);

    ns.grant("deployer", "RoleBinding", "edit");
    ns.wait_ready("bundle/app");
    assert_eq!(ns.field("configmap/settings", "/data/key"), "1");
}

#[test]
fn an_account_reaches_no_further_than_its_own_rights() {
    let (ns, _host) = start();
    ns.grant("deployer", "RoleBinding", "admin");
    let name = format!("{}-wanted", ns.name);
    ns.apply(as_deployer(object(RBAC, "ClusterRole", &name)));
    ns.wait_condition("bundle/app", "Ready", "False", "forbidden");
    assert_eq!(ns.find(&format!("clusterrole/{name}")), None);
}

#[test]
fn an_inventory_copied_from_another_bundle_deletes_nothing() {
    let (ns, host) = start();
    let theirs = ns.deploy(bundle("theirs", [config_map("precious", "1"), config_map("valued", "1")]));
    let mark = host.mark();
    let copy = bundle("copy", config_map("own", "1")).annotated("trimtab.dev/allow-empty", "true");
    ns.apply(copy);
    ns.wait_ready("bundle/copy");
    assert!(theirs["metadata"]["annotations"].to_string().contains("precious"), "the inventory is an annotation");
    ns.set("bundle/copy", "/metadata/annotations", theirs["metadata"]["annotations"].clone());
    assert_eq!(host.writes_to("configmaps", mark), ["patch configmaps/own"]);
}

#[test]
fn an_account_that_is_missing_or_blind_learns_nothing_about_another_namespace() {
    let (ns, _host) = start();
    let elsewhere = ns.cluster.namespace();
    let _theirs = Host::new(&elsewhere).started();
    elsewhere.deploy(bundle("payroll", secret("login", "1")));
    let prying = || as_deployer(secret("login", "2").with("/metadata/namespace", elsewhere.name.as_str()));
    let said = ns.deploy_stalled(prying());
    assert!(said.starts_with("AccountMissing") && said.contains("deployer"), "{said}");

    ns.grant("deployer", "RoleBinding", "view");
    let said = ns.wait_condition("bundle/app", "Stalled", "True", "forbidden");
    let shown = json!([ns.get("bundle/app"), ns.list("events")]).to_string();
    assert!(said.contains("deployer") && !shown.contains("payroll"), "{shown}");
}
