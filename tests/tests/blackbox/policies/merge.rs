//! What the parent says is stored, and what others add stays.

use super::*;

const ROUTE: &str = "gateway.networking.k8s.io/v1";

fn ingress() -> Value {
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    object("networking.k8s.io/v1", "Ingress", "web").with("/spec", json!({"defaultBackend": backend}))
}

fn route(ns: &Namespace) -> Value {
    let definition = crd("HTTPRoute", "Namespaced")
        .with("/metadata/name", "httproutes.gateway.networking.k8s.io")
        .annotated("api-approved.kubernetes.io", "unapproved, for tests")
        .with("/spec/group", "gateway.networking.k8s.io");
    ns.apply(definition);
    object(ROUTE, "HTTPRoute", "web").with("/spec/rules", json!([{"backendRefs": [{"name": "web", "port": 80}]}]))
}

fn one_of_every_kind(ns: &Namespace) -> Vec<Value> {
    ns.apply(crd("Widget", "Namespaced"));
    let budget = json!({"maxUnavailable": 1, "selector": {"matchLabels": {"app": "web"}}});
    let schedule = json!({"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": {"spec": job("", "app:1")["spec"]}});
    vec![
        deployment("web", 1),
        stateful_set(1, &[]),
        workload("DaemonSet", "agent"),
        job("once", "app:1"),
        object("batch/v1", "CronJob", "yearly").with("/spec", schedule),
        service("web"),
        config_map("settings", "1"),
        secret("login", "opensesame"),
        claim("data", "", "1Gi"),
        role("Role", "reader"),
        role("ClusterRole", &ns.name),
        binding("RoleBinding", "readers"),
        binding("ClusterRoleBinding", &ns.name),
        object("v1", "ServiceAccount", "web"),
        hpa("web"),
        object("policy/v1", "PodDisruptionBudget", "web").with("/spec", budget),
        ingress(),
        route(ns),
        custom("Widget", "one", json!({"size": 1})),
    ]
}

#[test]
fn on_every_kind_our_labels_and_annotations_change_and_go_while_others_stay() {
    let (ns, host) = start();
    let children = one_of_every_kind(&ns);
    let marked = |marks: Value| {
        let mark = |child: &Value| {
            child.clone().with("/metadata/labels", marks.clone()).with("/metadata/annotations", marks.clone())
        };
        as_admin(&ns, children.iter().map(mark).collect::<Vec<_>>())
    };
    ns.deploy(marked(json!({"changed": "1", "dropped": "1"})));
    let theirs = json!({"metadata": {"labels": {"theirs": "1"}, "annotations": {"theirs": "1"}}});
    let before: Vec<Value> = children.iter().map(|child| ns.patch(&target_of(child), theirs.clone())).collect();

    ns.deploy(marked(json!({"changed": "2"})));
    for earlier in before {
        let (name, now) = (target_of(&earlier), ns.field(&target_of(&earlier), "/metadata"));
        assert_eq!(now["uid"], earlier["metadata"]["uid"], "{name}");
        for map in [&now["labels"], &now["annotations"]] {
            assert_eq!(json!([map["changed"], map["dropped"], map["theirs"]]), json!(["2", null, "1"]), "{name}");
        }
    }
    host.assert_quiet_across_restart();
}

#[test]
fn pod_annotations_change_and_go_while_a_rollout_restart_stays() {
    const ANNOTATIONS: &str = "/spec/template/metadata/annotations";
    let (ns, host) = start();
    let kinds = ["Deployment", "StatefulSet", "DaemonSet"];
    let parent = |marks: Value| bundle("app", kinds.map(|kind| workload(kind, "web").with(ANNOTATIONS, marks.clone())));
    ns.deploy(parent(json!({"changed": "1", "dropped": "1"})));
    ns.kubectl(&["rollout", "restart", "deployment/web", "statefulset/web", "daemonset/web"], "").success();
    ns.deploy(parent(json!({"changed": "2"})));
    for kind in kinds {
        let now = ns.field(&format!("{kind}/web"), ANNOTATIONS);
        assert!(now["changed"] == "2" && now["dropped"].is_null(), "{kind}: {now}");
        assert!(now["kubectl.kubernetes.io/restartedAt"].is_string(), "{kind}: {now}");
    }
    host.assert_quiet_across_restart();
}

#[test]
fn rules_subjects_and_routes_are_changed_and_emptied_and_the_log_shows_it() {
    let (ns, host) = start();
    let cases = [
        (
            role("Role", "reader"),
            "/rules",
            json!([{"apiGroups": [""], "resources": ["rolenews"], "verbs": ["get"]}]),
            "rolenews",
        ),
        (
            binding("RoleBinding", "readers"),
            "/subjects",
            json!([{"kind": "Group", "name": "bindingnews"}]),
            "bindingnews",
        ),
        (ingress(), "/spec/rules", json!([{"host": "ingressnews.example"}]), "ingressnews"),
        (route(&ns), "/spec/rules", json!([{"backendRefs": [{"name": "routenews"}]}]), "routenews"),
    ];
    ns.deploy(as_admin(&ns, cases.clone().map(|(child, ..)| child)));
    ns.deploy(as_admin(&ns, cases.clone().map(|(child, path, changed, _)| child.with(path, changed))));
    for (child, path, _, word) in &cases {
        assert!(ns.field(&target_of(child), path).to_string().contains(word), "{word}");
        host.wait_log(&["wrote", "update", word]);
    }
    ns.deploy(as_admin(&ns, cases.clone().map(|(child, path, ..)| child.with(path, json!([])))));
    for (child, path, _, word) in &cases {
        assert!(ns.field(&target_of(child), path).as_array().is_none_or(Vec::is_empty), "{word}");
        assert_eq!(host.log_entries().iter().filter(|entry| entry["diff"].to_string().contains(word)).count(), 2);
    }
    host.assert_quiet_across_restart();
}

#[test]
fn what_the_server_rewrites_or_fills_in_is_quiet_and_never_recreated() {
    const MAIN: &str = "/spec/template/spec/containers/0";
    let (ns, host) = start();
    let rewritten = |child: Value| {
        child.with(&format!("{MAIN}/resources/requests"), json!({"cpu": "1000m", "memory": "2048Mi"})).with(
            &format!("{MAIN}/env"),
            json!([{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]),
        )
    };
    let set = stateful_set(1, &[claim("data", "", "2048Mi")]);
    let workloads = [deployment("web", 1), set, workload("DaemonSet", "agent"), job("once", "app:1")].map(rewritten);
    let wrapped = object("v1", "Secret", "wrapped").with("/data/key", "b3BlbnNl\nc2FtZQ==").with("/immutable", true);
    let children = [workloads.to_vec(), vec![claim("spare", "", "2048Mi"), wrapped]].concat();
    let parent = |round: &str| {
        let label = |child: &Value| child.clone().annotated(RECREATE, "allow").with("/metadata/labels/round", round);
        bundle("app", children.iter().map(label).collect::<Vec<_>>())
    };
    let mark = host.mark();
    ns.deploy(parent("1"));
    host.assert_quiet_across_restart();
    ns.deploy(parent("2"));
    host.assert_quiet();
    assert!(host.writes_since(mark).iter().all(|write| write.verb != "delete"));
}

#[test]
fn reordered_init_containers_are_put_back() {
    const INIT: &str = "/spec/template/spec/initContainers";
    let (ns, host) = start();
    let steps = |names: [&str; 2]| json!(names.map(|name| json!({"name": name, "image": "init:1"})));
    ns.deploy(bundle("app", deployment("web", 0).with(INIT, steps(["first", "second"]))));
    ns.set("deployment/web", INIT, steps(["second", "first"]));
    let web = ns.wait_field("deployment/web", &format!("{INIT}/0/name"), "first");
    ns.wait_field("deployment/web", "/status/observedGeneration", web["metadata"]["generation"].clone());
    host.assert_quiet_across_restart();
}

#[test]
fn an_edited_key_or_a_deleted_child_is_repaired_with_one_write() {
    let (ns, host) = start();
    ns.deploy(bundle("app", [config_map("web", "1"), secret("web", "opensesame"), service("web")]));
    for (resource, path) in [("configmaps", "/data/key"), ("secrets", "/data/key"), ("services", "/spec/selector/app")]
    {
        let name = format!("{resource}/web");
        let (wanted, mark) = (ns.field(&name, path), host.mark());
        ns.set(&name, path, "ZWRpdGVk");
        ns.wait_field(&name, path, wanted.clone());
        assert_eq!(host.writes_to(resource, mark).len(), 1, "{name}");
        ns.delete(&name);
        ns.wait_field(&name, path, wanted);
        assert_eq!(host.writes_to(resource, mark).len(), 2, "{name}");
    }
    host.assert_quiet_across_restart();
}

#[test]
fn string_data_is_quiet_and_a_dropped_key_goes_while_someone_elses_stays() {
    let (ns, host) = start();
    ns.deploy(bundle("app", secret("login", "opensesame").with("/stringData/dropped", "abracadabra")));
    ns.set("secret/login", "/data/theirs", "eA==");
    host.assert_quiet_across_restart();
    ns.deploy(bundle("app", secret("login", "opensesame")));
    assert_eq!(ns.field("secret/login", "/data"), json!({"key": "b3BlbnNlc2FtZQ==", "theirs": "eA=="}));
    host.assert_quiet();
}

#[test]
fn a_strategy_leaves_rolling_updates_in_place_and_comes_back() {
    let (ns, host) = start();
    let cases = [
        ("Deployment", "/spec/strategy/type", "Recreate"),
        ("StatefulSet", "/spec/updateStrategy/type", "OnDelete"),
        ("DaemonSet", "/spec/updateStrategy/type", "OnDelete"),
    ];
    let unset = bundle("app", cases.map(|(kind, ..)| workload(kind, "web")));
    let uids = || cases.map(|(kind, ..)| ns.uid(&format!("{kind}/web")));
    let strategies = || cases.map(|(kind, path, _)| ns.field(&format!("{kind}/web"), path));
    ns.deploy(unset.clone());
    let before = uids();
    ns.deploy(bundle("app", cases.map(|(kind, path, strategy)| workload(kind, "web").with(path, strategy))));
    assert_eq!(strategies(), cases.map(|(.., strategy)| strategy));
    host.assert_quiet_across_restart();
    ns.deploy(unset);
    assert_eq!(strategies(), ["RollingUpdate"; 3]);
    assert_eq!(uids(), before);
}

#[test]
fn what_kubectl_applied_is_adopted_in_place_and_a_field_dropped_later_goes() {
    let (ns, host) = start();
    let set = stateful_set(1, &[claim("data", "", "1024Mi")]);
    let migration = job("once", "app:1").with("/spec/template/spec/containers/0/resources/requests/cpu", "1000m");
    let children = [
        deployment("web", 1),
        set,
        migration,
        service("web"),
        claim("spare", "", "1Gi"),
        secret("login", "opensesame"),
    ];
    let labelled = children.clone().map(|child| child.with("/metadata/labels/dropped", "1"));
    ns.kubectl(&["apply", "-f", "-"], &json!({"apiVersion": "v1", "kind": "List", "items": labelled}).to_string())
        .success();
    let uids = || children.each_ref().map(|child| ns.uid(&target_of(child)));
    let before = uids();
    ns.deploy(bundle("app", labelled.map(|child| child.annotated("trimtab.dev/adopt", "true"))));
    ns.deploy(bundle("app", children.clone()));
    for child in &children {
        assert_eq!(ns.field(&target_of(child), "/metadata/labels/dropped"), Value::Null, "{}", target_of(child));
    }
    assert_eq!(uids(), before);
    host.assert_quiet_across_restart();
}

#[test]
fn a_duplicate_env_name_stalls_naming_the_child_and_the_name_while_siblings_proceed() {
    let (ns, host) = start();
    let env = json!([{"name": "TWICE", "value": "1"}, {"name": "TWICE", "value": "2"}]);
    let web = deployment("web", 1).with("/spec/template/spec/containers/0/env", env);
    let mark = host.mark();
    let said = ns.deploy_stalled(bundle("app", [web, config_map("sibling", "1")]));
    assert!(said.contains("web") && said.contains("TWICE"), "{said}");
    ns.wait_exists("configmap/sibling");
    let attempts = host.writes_to("deployments", mark);
    assert!(attempts.len() <= 3, "{attempts:?}");
}

#[test]
fn optional_parts_are_created_when_switched_on_and_pruned_when_switched_off() {
    let (ns, host) = start();
    let parts = one_of_every_kind(&ns).into_iter().map(|part| part.annotated("trimtab.dev/on-remove", "delete"));
    let (core, parts) = (vec![config_map("core", "1")], parts.collect::<Vec<_>>());
    ns.deploy(as_admin(&ns, core.clone()));
    ns.deploy(as_admin(&ns, [core.clone(), parts.clone()].concat()));
    assert!(parts.iter().all(|part| ns.find(&target_of(part)).is_some()));
    ns.deploy(as_admin(&ns, core));
    parts.iter().for_each(|part| ns.wait_gone(&target_of(part)));
    host.assert_quiet_across_restart();
}
