//! What operators swap by config, or by a file of their own.

use super::*;

const REPLICAS: &str = "/spec/replicas";

fn config(config: Value) -> Value {
    json!({"config": config})
}

#[test]
fn an_exact_merge_removes_others_keys_but_not_those_left_to_them() {
    let exact = config(json!({"merge": "exact", "leaveToOthers": ["/data/spared"]}));
    let (ns, host) = start_with(&[("configmap", exact.clone()), ("secret", exact)]);
    let children = ["ConfigMap", "Secret"].map(|kind| object("v1", kind, "web").with("/data/key", "YQ=="));
    ns.deploy(bundle("app", children.clone()));
    for child in &children {
        let added = json!({"metadata": {"labels": {"theirs": "1"}}, "data": {"surplus": "Yg==", "spared": "Yw=="}});
        ns.patch(&target_of(child), added);
        let stored = ns.wait_field(&target_of(child), "/data", json!({"key": "YQ==", "spared": "Yw=="}));
        assert_eq!(stored["metadata"]["labels"]["theirs"], "1");
    }
    host.assert_quiet_across_restart();
}

#[test]
fn a_field_left_to_others_is_set_at_creation_and_never_again() {
    let (ns, host) = start_with(&[
        ("deployment", config(json!({"leaveToOthers": ["/spec/template/spec/containers/*/image"]}))),
        ("generic", config(json!({"leaveToOthers": ["/spec/maxReplicas"]}))),
    ]);
    ns.deploy(bundle("app", [deployment("web", 1), hpa("web")]));
    assert_eq!(ns.field("deployment/web", IMAGE), "app:1");
    ns.kubectl(&["set", "image", "deployment/web", "main=theirs:1"], "").success();
    ns.set("hpa/web", "/spec/maxReplicas", 20);
    let web = deployment("web", 1).with_image("app:2").with("/spec/revisionHistoryLimit", 3);
    ns.deploy(bundle("app", [web, hpa("web").with("/spec/minReplicas", 2)]));
    host.assert_quiet_across_restart();
    assert_eq!(ns.field("deployment/web", IMAGE), "theirs:1");
    assert_eq!(ns.field("deployment/web", "/spec/revisionHistoryLimit"), 3);
    assert_eq!(["/spec/minReplicas", "/spec/maxReplicas"].map(|path| ns.field("hpa/web", path)), [2, 20]);
}

#[test]
fn three_teams_have_three_replica_policies() {
    let team = |scope: Value, bundled: &str, replicas: &str| json!({"source": {"bundled": bundled}, "scope": scope, "config": {"replicas": replicas}});
    let [strict, lax, plain] = [(); 3].map(|()| Cluster::shared().namespace());
    let host = Host::new(&strict).with_args(&["--namespace", &lax.name, "--namespace", &plain.name]);
    for bundled in ["deployment", "statefulset"] {
        let by_namespace = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": strict.name}}});
        let by_label = json!({"selector": {"matchLabels": {"team": "lax"}}});
        host.put_file(&format!("strict-{bundled}.yaml"), team(by_namespace, bundled, "always").to_string());
        host.put_file(&format!("lax-{bundled}.yaml"), team(by_label, bundled, "at-creation").to_string());
    }
    host.start();
    let children = [deployment("web", 2), stateful_set(2, &[])];
    for (ns, label, is_autoscaled, outcome) in
        [(&strict, "strict", true, 2), (&lax, "lax", false, 1), (&plain, "plain", false, 2)]
    {
        if is_autoscaled {
            ns.apply([hpa("web"), hpa("db").with("/spec/scaleTargetRef/kind", "StatefulSet")]);
        }
        let parent =
            |image| bundle("app", children.clone().map(|it| it.with("/metadata/labels/team", label).with_image(image)));
        ns.deploy(parent("app:1"));
        for child in &children {
            assert_eq!(ns.field(&target_of(child), REPLICAS), 2, "{label}");
            ns.scale(&target_of(child), 1);
        }
        ns.deploy(parent("app:2"));
        assert_eq!(children.each_ref().map(|child| ns.field(&target_of(child), REPLICAS)), [outcome; 2], "{label}");
    }
    host.assert_quiet_across_restart();
}

#[test]
fn the_config_allows_or_refuses_a_recreate_by_kind_and_an_object_overrules_it() {
    let (ns, _host) = start_with(&[
        ("job", config(json!({"recreate": "allow"}))),
        ("rbac", config(json!({"recreate": {"RoleBinding": "refuse"}}))),
        ("generic", config(json!({"recreate": {"PriorityClass": "allow"}}))),
    ]);
    let priority = object("scheduling.k8s.io/v1", "PriorityClass", &ns.name).with("/value", 1);
    let cases = [
        (job("plain", "app:1"), IMAGE, json!("app:2"), true),
        (job("guarded", "app:1").annotated(RECREATE, "refuse"), IMAGE, json!("app:2"), false),
        (binding("RoleBinding", "plain"), "/roleRef/name", json!("nothing"), false),
        (binding("RoleBinding", "willing").annotated(RECREATE, "allow"), "/roleRef/name", json!("nothing"), true),
        (binding("ClusterRoleBinding", &ns.name), "/roleRef/name", json!("nothing"), true),
        (priority, "/value", json!(2), true),
    ];
    for (child, path, value, is_allowed) in cases {
        let earlier = ns.deploy(as_admin(&ns, child.clone()));
        ns.apply(as_admin(&ns, child.clone().with(path, value.clone())));
        if is_allowed {
            ns.wait_field(&target_of(&child), path, value);
        } else {
            ns.wait_condition(APP, "Stalled", "True", "RecreateRefused");
            assert_eq!(ns.field(&target_of(&child), path), *earlier["spec"]["resources"][0].pointer(path).unwrap());
        }
    }
}

#[test]
fn a_config_that_fails_the_schema_is_refused_naming_the_field() {
    let (ns, host) = start();
    let cases = [
        ("deployment", json!({"replicas": "sometimes"}), "config.replicas"),
        ("statefulset", json!({"maxUnavailable": "half"}), "config.maxUnavailable"),
        ("daemonset", json!({"replicas": "always"}), "'replicas'"),
        ("job", json!({"recreate": true}), "config.recreate"),
        ("service", json!({"waitForLoadbalancer": true}), "waitForLoadbalancer"),
        ("configmap", json!({"merge": "fuzzy"}), "config.merge"),
        ("secret", json!({"leaveToOthers": ["data.key"]}), "config.leaveToOthers.0"),
        ("persistentvolumeclaim", json!({"recreate": "allow"}), "'recreate'"),
        ("rbac", json!({"recreate": {"Rolebinding": "allow"}}), "Rolebinding"),
        ("generic", json!({"merge": "exact"}), "'merge'"),
    ];
    for (plugin, bad, _) in &cases {
        host.put_file(&format!("{plugin}.yaml"), config(bad.clone()).to_string());
    }
    for (plugin, _, field) in cases {
        host.wait_log(&["plugin refused", plugin, field]);
    }
    ns.deploy(bundle("app", config_map("settings", "1")));
}

#[test]
fn a_file_in_place_of_any_standard_plugin_changes_that_kind_alone() {
    let (ns, host) = start();
    let children = [
        ("deployment", deployment("web", 0)),
        ("statefulset", stateful_set(0, &[])),
        ("daemonset", workload("DaemonSet", "agent")),
        ("job", job("once", "app:1")),
        ("service", service("web")),
        ("configmap", config_map("settings", "1")),
        ("secret", secret("login", "opensesame")),
        ("persistentvolumeclaim", claim("data", "", "1Gi")),
        ("rbac", role("Role", "reader")),
        ("generic", hpa("other")),
    ];
    let parent =
        |round: &str| as_admin(&ns, children.clone().map(|(_, child)| child.with("/metadata/labels/round", round)));
    ns.deploy(parent("first"));
    let settings = config(json!({"leaveToOthers": ["/metadata/labels/round"]})).to_string();
    // Each file stays, so every round adds one kind to those that keep their label.
    let mut expected = ["first"; 10];
    for (index, (plugin, _)) in children.iter().enumerate() {
        host.put_plugin(plugin);
        host.until_idle(|| host.put_file(&format!("{plugin}.yaml"), &settings));
        ns.deploy(parent(plugin));
        expected[index + 1..].fill(plugin);
        assert_eq!(
            children.each_ref().map(|(_, child)| ns.field(&target_of(child), "/metadata/labels/round")),
            expected
        );
    }
}
