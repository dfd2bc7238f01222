//! What is left in an object, by an alias or by another manager, that would undo or invalidate our apply.

use super::*;

#[test]
fn a_dropped_service_account_goes_from_every_kind_of_pod_template_under_either_name() {
    let (ns, host) = start();
    let schedule = json!({"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": {"spec": job("", "app:1")["spec"]}});
    let cron = object("batch/v1", "CronJob", "web").with("/spec", schedule);
    let mut all =
        Vec::from(["Deployment", "StatefulSet", "DaemonSet"].map(|it| (workload(it, "web"), "/spec/template/spec")));
    all.push((cron, "/spec/jobTemplate/spec/template/spec"));
    ns.apply(["one", "two"].map(|name| object("v1", "ServiceAccount", name)));
    for field in ["serviceAccountName", "serviceAccount"] {
        for account in [json!("one"), json!("two"), Value::Null] {
            let wanted = all.iter().map(|(it, pod)| it.clone().with(&format!("{pod}/{field}"), account.clone()));
            ns.deploy(bundle("app", Vec::from_iter(wanted)));
            for (workload, pod) in &all {
                let target = target_of(workload);
                assert_eq!(ns.field(&target, &format!("{pod}/serviceAccountName")), account, "{target} {field}");
            }
        }
    }
    host.assert_quiet_across_restart();

    ns.set(WEB, "/spec/template/spec/serviceAccountName", "one");
    ns.deploy(bundle("app", workload("Deployment", "web").with_image("app:2")));
    assert_eq!(ns.field(WEB, "/spec/template/spec/serviceAccountName"), "one");
}

#[test]
fn another_managers_leftover_that_makes_our_apply_invalid_is_removed_and_a_harmless_one_stays() {
    let (ns, host) = start();
    let port = |number: u16| json!([{"name": "http", "containerPort": number, "protocol": "TCP"}]);
    let from_field =
        json!([{"name": "A", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}}]);
    let volume = |source: &str| json!([{"name": "data"}]).with(&format!("/0/{source}"), json!({}));
    let claim = volume("persistentVolumeClaim").with("/0/persistentVolumeClaim/claimName", "theirs");
    let rows = [
        (format!("{MAIN}/ports"), port(8080), port(9090)),
        (format!("{MAIN}/env"), from_field, json!([{"name": "A", "value": "by hand"}])),
        (
            format!("{MAIN}/lifecycle"),
            json!({"preStop": {"sleep": {"seconds": 1}}}),
            json!({"preStop": {"exec": {"command": ["x"]}}}),
        ),
        ("/spec/template/spec/volumes".into(), volume("emptyDir"), claim),
        ("/spec/strategy".into(), json!({"type": "Recreate"}), json!({"type": "RollingUpdate"})),
    ];
    ns.deploy(bundle("app", rows.iter().fold(deployment("web", 0), |it, (at, ours, _)| it.with(at, ours.clone()))));
    edit(&ns, WEB, &format!("{MAIN}/workingDir"), &json!("/theirs"));
    for (pointer, ours, theirs) in rows {
        edit(&ns, WEB, &pointer, &theirs);
        ns.wait_field(WEB, &pointer, ours);
    }
    assert_eq!(ns.field(WEB, &format!("{MAIN}/workingDir")), "/theirs");
    ns.wait_event(APP, "LeftoverRemoved");
    ns.wait_ready(APP);
    host.assert_quiet_across_restart();
}

#[test]
fn a_services_named_port_that_was_renumbered_by_hand_is_put_back() {
    let (ns, host) = start();
    ns.deploy(bundle("app", service("web").with("/spec/ports/0/name", "http")));
    let ports = ns.field("service/web", "/spec/ports");
    edit(&ns, "service/web", "/spec/ports/0/port", &json!(81));
    ns.wait_field("service/web", "/spec/ports", ports);
    host.assert_quiet();
}

#[test]
fn a_port_whose_protocol_was_changed_or_whose_node_port_is_taken_by_its_edited_self_is_put_back() {
    let (ns, host) = start();
    let pinned = service("web").with("/spec/type", "NodePort").with("/spec/ports/0/nodePort", 30_017);
    let named = deployment("web", 0).with(&format!("{MAIN}/ports"), json!([{"name": "http", "containerPort": 80}]));
    ns.deploy(bundle("app", [pinned.with("/spec/ports/0/name", "http"), named]));
    for (target, list, field, value) in [
        ("service/web", "/spec/ports".into(), "port", json!(81)),
        ("service/web", "/spec/ports".into(), "protocol", json!("UDP")),
        (WEB, format!("{MAIN}/ports"), "protocol", json!("UDP")),
    ] {
        let ports = ns.field(target, &list);
        edit(&ns, target, &format!("{list}/0/{field}"), &value);
        ns.wait_field(target, &list, ports);
    }
    host.assert_quiet();
}

#[test]
fn a_manifest_that_is_invalid_by_itself_costs_nobody_a_field() {
    let (ns, _host) = start();
    ns.deploy(bundle("app", deployment("web", 0)));
    edit(&ns, WEB, &format!("{MAIN}/workingDir"), &json!("/theirs"));
    let said = ns.deploy_stalled(bundle("app", deployment("web", 0).with("/spec/minReadySeconds", -1)));
    assert!(said.starts_with("Rejected") && said.contains("minReadySeconds"), "{said}");
    assert_eq!(ns.field(WEB, &format!("{MAIN}/workingDir")), "/theirs");
}

#[test]
fn string_data_that_someone_applies_over_a_key_is_repaired() {
    let (ns, host) = start();
    ns.deploy(bundle("app", secret("login", "ours")));
    for theirs in ["theirs", "again"] {
        ns.apply(secret("login", theirs));
        ns.wait_field("secret/login", "/data/key", "b3Vycw==");
    }
    ns.wait_ready(APP);
    host.assert_quiet_across_restart();
}

#[test]
fn a_default_that_the_api_server_derived_follows_the_manifest() {
    let (ns, host) = start();
    let policy = object("networking.k8s.io/v1", "NetworkPolicy", "web").with("/spec/podSelector", json!({}));
    let first = [policy.clone(), service("web").with("/spec/ipFamilyPolicy", "PreferDualStack")];
    ns.deploy(bundle("app", first));
    ns.deploy(bundle("app", [policy.with("/spec/egress", json!([{"ports": [{"port": 53}]}])), service("web")]));
    assert_eq!(ns.field("networkpolicy/web", "/spec/policyTypes"), json!(["Ingress", "Egress"]));
    assert_eq!(ns.field("service/web", "/spec/ipFamilyPolicy"), "SingleStack");
    host.assert_quiet_across_restart();
}
