//! Own fields, and several controllers on one kind, by the guest in `tests/guests/puppet`.

use trimtab_tests::{objects::*, *};

const SHOW: &str = "puppet/show";

/// Runs the guest once for each name, the first as the oldest. Each reads the part of a Puppet that has its name.
fn stage(names: &[&str]) -> (Namespace, Host) {
    let ns = Cluster::shared().namespace();
    ns.apply(crd_with_status("Puppet"));
    ns.list("puppets");
    let host = Host::new(&ns);
    for name in names {
        host.put_plugin_as("puppet", name);
        host.put_file(&format!("{name}.yaml"), json!({"config": {"part": name}}).to_string());
    }
    (ns, host.started())
}

fn show(spec: Value) -> Value {
    custom("Puppet", "show", spec)
}

#[test]
fn own_fields_are_set_put_back_and_keep_their_value_once_dropped() {
    let (ns, host) = stage(&["first"]);
    let fields = json!({"metadata": {"labels": {"seen": "true"}}, "spec": {"assigned": 7}});
    ns.apply(show(json!({"first": {"ownFields": fields}, "theirs": 1})));
    let stored = ns.wait_field(SHOW, "/spec/assigned", 7);
    assert_eq!((&stored["metadata"]["labels"]["seen"], &stored["spec"]["theirs"]), (&json!("true"), &json!(1)));
    ns.set(SHOW, "/spec/assigned", 8);
    ns.wait_field(SHOW, "/spec/assigned", 7);
    ns.wait_ready(SHOW);
    host.assert_quiet_across_restart();

    assert_eq!(ns.deploy(show(json!({"theirs": 2})))["spec"], json!({"assigned": 7, "theirs": 2}));
}

#[test]
fn without_the_grant_own_fields_stall_the_whole_plan_and_name_that_grant() {
    let (ns, host) = stage(&["first"]);
    let grants = json!([{"apiGroups": [""], "kinds": ["ConfigMap"], "verbs": ["manage"]}]);
    let mut settings = json!({"config": {"part": "first"}, "grants": grants});
    host.until_idle(|| host.put_file("first.yaml", settings.to_string()));
    let spec = json!({"first": {"ownFields": {"spec": {"assigned": 7}}, "children": [config_map("child", "1")]}});
    let said = ns.deploy_stalled(show(spec.clone()));
    host.assert_quiet_across_restart();
    assert_eq!((ns.field(SHOW, "/spec"), ns.find("configmap/child")), (spec, None));

    let (_, named) = said.split_once("needs the grant ").expect(&said);
    settings["grants"].as_array_mut().unwrap().push(yaml(named));
    host.put_file("first.yaml", settings.to_string());
    ns.wait_field(SHOW, "/spec/assigned", 7);
    ns.wait_exists("configmap/child");
}

#[test]
fn own_fields_reach_neither_status_nor_finalizers_nor_owners() {
    let (ns, _host) = stage(&["first"]);
    for (pointer, value, field) in [
        ("/status", json!({"phase": "Done"}), "status"),
        ("/metadata/finalizers", json!(["test.trimtab.dev/hold"]), "metadata.finalizers"),
        ("/metadata/ownerReferences", json!([]), "metadata.ownerReferences"),
    ] {
        let said = ns.deploy_stalled(show(json!({"first": {"ownFields": json!({}).with(pointer, value)}})));
        assert!(said.contains(&format!("sets {field}")), "{said}");
    }
}

#[test]
fn two_controllers_of_one_kind_keep_their_own_children_and_only_the_older_writes_status() {
    let (ns, host) = stage(&["first", "second"]);
    let part = |name: &str, children: &[&str]| {
        let children: Vec<Value> = children.iter().map(|child| config_map(child, name)).collect();
        json!({"children": children, "status": {name: true}})
    };
    ns.deploy(show(json!({"first": part("first", &["a"]), "second": part("second", &["b", "c"])})));
    ns.wait_exists("configmap/c");

    // The second drops one of its own, and then wants one of the first's.
    ns.deploy(show(json!({"first": part("first", &["a"]), "second": part("second", &["b"])})));
    ns.wait_gone("configmap/c");
    ns.deploy(show(json!({"first": part("first", &["a"]), "second": part("second", &["a", "b"])})));
    let said = ns.wait_event(SHOW, "Warning OwnedByAnother");
    assert!(said.contains("plugin first"), "{said}");
    host.assert_quiet_across_restart();

    assert_eq!(["a", "b"].map(|name| ns.field(&format!("configmap/{name}"), "/data/key")), ["first", "second"]);
    let status = ns.wait_ready(SHOW)["status"].take();
    assert_eq!((&status["first"], &status["second"]), (&json!(true), &Value::Null));
}
