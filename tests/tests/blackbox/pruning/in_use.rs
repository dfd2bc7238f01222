//! A dropped ConfigMap or Secret stays while a Pod from before the change uses it.

use super::*;

/// With one more field in its spec.
fn pod(name: &str, pointer: &str, value: Value) -> Value {
    let container = json!([{"name": "main", "image": "app:1"}]);
    object("v1", "Pod", name).with("/spec/containers", container).with(&format!("/spec{pointer}"), value)
}

fn reader_of_settings(name: &str) -> Value {
    pod(name, "/containers/0/envFrom", json!([{"configMapRef": {"name": "settings"}}]))
}

/// Deploys these children beside the one of [`without_them`].
fn start_with(children: impl Manifests) -> (Namespace, Host) {
    let (ns, host) = start();
    ns.wait_exists("serviceaccount/default");
    ns.deploy(bundle("app", [children.objects(), vec![service("web")]].concat()));
    (ns, host)
}

fn without_them() -> Value {
    bundle("app", service("web"))
}

#[test]
fn superseded_settings_stay_until_the_rollout_has_replaced_the_old_pods() {
    let (ns, host) = start();
    let app = |hash: &str, image| {
        let name = format!("settings-{hash}");
        let sources = json!([{"configMapRef": {"name": name}}, {"secretRef": {"name": name}}]);
        let web = deployment("web", 1).with_image(image).with("/spec/template/spec/containers/0/envFrom", sources);
        bundle("app", [config_map(&name, hash), secret(&name, "correct horse"), web])
    };
    ns.deploy(app("aaa", "app:1"));
    let mark = host.mark();
    ns.apply(app("bbb", "app:unready"));
    ns.wait_field("deployment/web", "/status/replicas", 2);
    host.assert_quiet_across_restart();
    for resource in ["configmaps", "secrets"] {
        assert_eq!(host.writes_to(resource, mark), [&*format!("patch {resource}/settings-bbb")]);
    }
    ns.wait_condition(APP, "Ready", "False", "settings-aaa");

    ns.release_pods();
    ns.wait_ready(APP);
    assert_eq!([ns.find("configmap/settings-aaa"), ns.find("secret/settings-aaa")], [None, None]);
}

#[test]
fn each_way_of_using_one_holds_it_for_as_long_as_that_pod_lasts() {
    let volume = |source: Value| ("/volumes", json!([source.with("/name", "files")]));
    let projected = |source: Value| volume(json!({"projected": {"sources": [source]}}));
    let env = |source: Value| ("/containers/0/env", json!([{"name": "VALUE", "valueFrom": source}]));
    let init = json!([{"name": "init", "image": "app:1", "envFrom": [{"secretRef": {"name": "init"}}]}]);
    let uses = [
        ("ConfigMap", "volume", volume(json!({"configMap": {"name": "volume"}}))),
        ("Secret", "mounted", volume(json!({"secret": {"secretName": "mounted"}}))),
        ("ConfigMap", "projected", projected(json!({"configMap": {"name": "projected"}}))),
        ("Secret", "merged", projected(json!({"secret": {"name": "merged"}}))),
        ("ConfigMap", "env", env(json!({"configMapKeyRef": {"name": "env", "key": "key"}}))),
        ("Secret", "password", env(json!({"secretKeyRef": {"name": "password", "key": "key"}}))),
        ("Secret", "init", ("/initContainers", init)),
        ("Secret", "pull", ("/imagePullSecrets", json!([{"name": "pull"}]))),
    ];
    let (ns, host) = start_with(uses.each_ref().map(|(kind, name, _)| object("v1", kind, name)));
    ns.apply(uses.clone().map(|(_, name, (pointer, value))| pod(name, pointer, value)));
    let mut mark = host.mark();
    ns.apply(without_them());
    ns.wait_condition(APP, "Ready", "False", "InUse");
    for (kind, name, _) in uses {
        let resource = format!("{}s", kind.to_lowercase());
        ns.delete(&format!("pod/{name}"));
        ns.wait_gone(&format!("{kind}/{name}"));
        assert_eq!(host.deletes_since(mark), [&*format!("delete {resource}/{name}")]);
        mark = ns.cluster.mark();
    }
    ns.wait_ready(APP);
}

#[test]
fn a_finished_pod_a_later_one_and_one_that_uses_a_namesake_hold_nothing() {
    let (ns, host) = start_with(config_map("settings", "1"));
    ns.apply([
        reader_of_settings("early"),
        reader_of_settings("finished").with("/spec/restartPolicy", "Never"),
        pod("namesake", "/containers/0/envFrom", json!([{"secretRef": {"name": "settings"}}])),
    ]);
    ns.wait_field("pod/finished", "/status/phase", "Succeeded");
    ns.apply(without_them());
    let said = ns.wait_condition(APP, "Ready", "False", "InUse");
    assert!(said.contains("settings") && said.contains("early"), "{said}");

    wait_for_the_next_second();
    ns.apply(reader_of_settings("later"));
    host.assert_quiet_across_restart();
    ns.get("configmap/settings");
    ns.delete("pod/early");
    ns.wait_ready(APP);
    assert_eq!(ns.find("configmap/settings"), None);
}

#[test]
fn a_pod_does_not_hold_a_teardown_up() {
    let (ns, _host) = start_with(config_map("settings", "1").annotated("trimtab.dev/wave", "1"));
    ns.apply(reader_of_settings("reader"));
    ns.delete(APP);
    ns.wait_gone(APP);
    assert_eq!(ns.find("configmap/settings"), None);
}
