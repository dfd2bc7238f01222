//! Changes to immutable fields.

use super::*;

fn frozen(object: Value) -> Value {
    object.with("/immutable", true)
}

fn reselected(workload: Value) -> Value {
    workload.with("/spec/selector/matchLabels/tier", "1").with("/spec/template/metadata/labels/tier", "1")
}

#[test]
fn an_immutable_field_recreates_the_object_and_metadata_alone_does_not() {
    let (ns, host) = start();
    let cases = [
        (binding("RoleBinding", "readers"), "/roleRef/name", json!("nothing")),
        (binding("ClusterRoleBinding", &ns.name), "/roleRef/name", json!("nothing")),
        (secret("typed", "opensesame"), "/type", json!("example.com/login")),
        (secret("untyped", "opensesame").with("/type", "example.com/login"), "/type", json!("Opaque")),
        (frozen(object("v1", "Secret", "edited").with("/data/key", "YQ==")), "/data/key", json!("Yg==")),
        (frozen(config_map("edited", "1")), "/data/key", json!("2")),
        (frozen(config_map("grown", "1")), "/data/blank", json!("")),
        (frozen(config_map("shrunk", "1").with("/data/dropped", "1")), "/data/dropped", Value::Null),
        (frozen(config_map("thawed", "1")), "/immutable", Value::Null),
    ];
    let uids = || cases.each_ref().map(|(child, ..)| ns.uid(&target_of(child)));
    ns.deploy(as_admin(&ns, cases.clone().map(|(child, ..)| child)));
    let before = uids();
    ns.deploy(as_admin(&ns, cases.clone().map(|(child, ..)| child.with("/metadata/labels/new", "1"))));
    assert_eq!(uids(), before);

    ns.deploy(as_admin(&ns, cases.clone().map(|(child, path, value)| child.with(path, value))));
    for ((child, path, value), earlier) in cases.iter().zip(before) {
        assert_ne!(ns.uid(&target_of(child)), earlier, "{}", target_of(child));
        assert_eq!(ns.field(&target_of(child), path), *value, "{}", target_of(child));
    }
    host.assert_quiet_across_restart();
}

#[test]
fn a_change_that_would_stop_pods_is_refused_with_the_reason_until_the_object_allows_it() {
    let (ns, host) = start();
    let workloads = ["Deployment", "DaemonSet", "StatefulSet"].map(|kind| workload(kind, &kind.to_lowercase()));
    let mut cases = workloads.map(|child| (child.clone(), reselected(child), "spec.selector")).to_vec();
    cases.push((job("once", "app:1"), job("once", "app:2"), "spec.template"));
    for (child, changed, field) in cases {
        let name = child["metadata"]["name"].as_str().unwrap();
        ns.deploy(bundle(name, child.clone()));
        let before = ns.uid(&target_of(&child));
        let said = ns.deploy_stalled(bundle(name, changed.clone()));
        assert!(said.starts_with("RecreateRefused") && said.contains(field) && said.contains(RECREATE), "{said}");
        assert_eq!(ns.uid(&target_of(&child)), before);

        ns.deploy(bundle(name, changed.annotated(RECREATE, "allow")));
        assert_ne!(ns.uid(&target_of(&child)), before);
    }
    host.assert_quiet_across_restart();
}

#[test]
fn a_recreated_deployment_keeps_its_autoscaled_count() {
    let (ns, _host) = start();
    ns.deploy(bundle("app", [deployment("web", 1), hpa("web")]));
    ns.scale("deployment/web", 3);
    ns.deploy(bundle("app", [reselected(deployment("web", 1)).annotated(RECREATE, "allow"), hpa("web")]));
    assert_eq!(ns.field("deployment/web", "/spec/replicas"), 3);
}

#[test]
fn the_old_object_stays_if_its_replacement_is_invalid_or_may_not_be_created() {
    let (ns, _host) = start();
    let may = |verbs: &[&str]| {
        let rules = json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": verbs}]);
        ns.apply(object(RBAC, "ClusterRole", &ns.name).with("/rules", rules));
    };
    may(&["*"]);
    ns.grant("deployer", "RoleBinding", &ns.name);
    let typed = |kind: &str| {
        bundle("app", secret("login", "opensesame").with("/type", kind)).with("/spec/serviceAccountName", "deployer")
    };
    ns.deploy(typed("Opaque"));
    let before = ns.uid("secret/login");
    let said = ns.deploy_stalled(typed("kubernetes.io/tls"));
    assert!(said.contains("tls.crt"), "{said}");

    may(&["get", "patch", "delete"]);
    eventually("the right to go", || {
        let user = format!("--as=system:serviceaccount:{}:deployer", ns.name);
        let said = ns.kubectl(&["auth", "can-i", "create", "secrets", &user], "").stdout;
        said.starts_with("no").then_some(()).ok_or(said)
    });
    ns.apply(typed("example.com/login"));
    ns.wait_condition(APP, "Stalled", "True", "forbidden");
    assert_eq!(ns.uid("secret/login"), before);
}
