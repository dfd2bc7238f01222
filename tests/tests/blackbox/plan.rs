//! `trimtab plan` without a cluster.

use trimtab_tests::{objects::*, *};

fn plan(parent: &Value, live: &[Value], flags: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, objects: &[Value]| {
        let path = folder.path().join(name);
        std::fs::write(&path, json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()).unwrap();
        path.display().to_string()
    };
    let mut args = vec!["plan".into(), "-f".into(), write("parent.json", std::slice::from_ref(parent))];
    if !live.is_empty() {
        args.extend(["--live".into(), write("live.json", live)]);
    }
    trimtab(&args.iter().map(String::as_str).chain(flags.iter().copied()).collect::<Vec<_>>())
}

/// What would be done to children, each as `action Kind/name`.
fn actions(parent: &Value, live: &[Value]) -> Vec<String> {
    let report: Value = serde_json::from_str(&plan(parent, live, &["-o", "json"]).stdout).unwrap();
    let to_children = report["plans"][0]["writes"].as_array().unwrap().iter().filter(|it| it["action"] != "record");
    to_children.map(|it| format!("{} {}/{}", it["action"], it["kind"], it["name"]).replace('"', "")).collect()
}

/// The objects as `kubectl get -o yaml --show-managed-fields` has them.
fn export(ns: &Namespace, targets: &[&str]) -> Vec<Value> {
    targets.iter().map(|target| ns.get(target)).collect()
}

fn app(ns: &Namespace, resources: impl Manifests) -> Value {
    bundle("app", resources).with("/metadata/namespace", ns.name.as_str())
}

#[test]
fn with_nothing_live_every_child_would_be_created() {
    let parent = bundle("app", [config_map("settings", "1"), deployment("web", 2)]);
    assert_eq!(actions(&parent, &[]), ["create ConfigMap/settings", "create Deployment/web"]);
    let text = plan(&parent, &[], &[]).success();
    assert!(["create", "settings", "web", "replicas: 2"].iter().all(|part| text.contains(part)), "{text}");
}

#[test]
fn the_plan_for_exported_objects_is_what_the_host_then_does() {
    let (ns, host) = start();
    let before = app(&ns, [config_map("same", "1"), config_map("changed", "1"), config_map("dropped", "1")]);
    let after = app(&ns, [config_map("same", "1"), config_map("changed", "2"), config_map("added", "1")]);
    ns.deploy(before.clone());
    let live = export(&ns, &["bundle/app", "configmap/same", "configmap/changed", "configmap/dropped"]);
    assert_eq!(actions(&before, &live), [""; 0]);
    assert_eq!(
        actions(&after, &live),
        ["update ConfigMap/changed", "create ConfigMap/added", "delete ConfigMap/dropped"]
    );

    let mark = host.mark();
    ns.deploy(after);
    let writes = host.sorted_writes_to("configmaps", mark);
    assert_eq!(writes, ["patch configmaps/added", "patch configmaps/changed", "delete configmaps/dropped"]);
}

#[test]
fn a_plan_says_why_an_autoscaled_count_stays() {
    let (ns, _host) = start();
    ns.apply(hpa("web"));
    ns.deploy(app(&ns, deployment("web", 2)));
    ns.scale("deployment/web", 5);
    let live = export(&ns, &["bundle/app", "deployment/web", "hpa/web"]);
    let text = plan(&app(&ns, deployment("web", 2).with_image("app:2")), &live, &[]).success();
    assert!(text.contains("app:2") && text.contains("an autoscaler decides"), "{text}");
    assert!(!text.contains("replicas: 2"), "{text}");
}

#[test]
fn a_plugin_file_takes_the_bundled_policys_place() {
    let text =
        plan(&bundle("app", deployment("web", 2)), &[], &["--plugin", &plugin_file("pinned-replicas")]).success();
    assert!(["pinned-replicas", "pinned to 3", "replicas: 3"].iter().all(|part| text.contains(part)), "{text}");
}

#[test]
fn a_foreign_object_in_the_way_is_reported_and_not_planned_over() {
    let parent = bundle("app", config_map("taken", "ours")).with("/metadata/namespace", "shop");
    let live = [config_map("taken", "theirs").with("/metadata/namespace", "shop")];
    assert_eq!(actions(&parent, &live), [""; 0]);
    let output = plan(&parent, &live, &[]);
    assert!(output.code == Some(2) && output.stdout.contains("has no owner"), "{output:?}");
}

#[test]
fn a_plan_shows_a_secrets_keys_and_not_its_values() {
    let printed =
        trimtab_with_input(&["bundle", "app", "-f", "-"], secret("database", "hunter2").to_string()).success();
    for flags in [&[][..], &["-o", "json"]] {
        let text = trimtab_with_input(&[&["plan", "-f", "-"], flags].concat(), &printed).success();
        assert!(text.contains("database") && text.contains("key"), "{text}");
        assert!(!text.contains("hunter2") && !text.contains("aHVudGVyMg"), "{text}");
    }
}

#[test]
fn a_file_that_is_no_plugin_is_refused_with_the_reason() {
    let folder = tempfile::tempdir().unwrap();
    let prose = folder.path().join("prose.wasm");
    std::fs::write(&prose, "once upon a time").unwrap();
    let said = plan(&bundle("app", []), &[], &["--plugin", prose.to_str().unwrap()]).failure();
    assert!(said.contains("prose.wasm") && said.contains("not WebAssembly"), "{said}");
}

#[test]
fn plain_manifests_are_planned_as_the_children_of_a_bundle() {
    let settings = config_map("settings", "1");
    assert_eq!(actions(&settings, &[]), ["create ConfigMap/settings"]);
    assert!(plan(&settings, &[], &[]).stderr.contains("children of a Bundle"));
}
