//! A plugin is called again only where something that it was given or has read has changed.

use trimtab_tests::{objects::*, *};

const CHILDREN: usize = 40;

/// A host that has brought up the Bundle `app`, and the address of its metrics.
fn with_large_bundle() -> (Namespace, Host, String) {
    let ns = Cluster::shared().namespace();
    let (host, address) = Host::new(&ns).listening();
    host.start();
    ns.deploy(application(CHILDREN));
    host.settle();
    (ns, host, address)
}

fn application(children: usize) -> Value {
    bundle("app", Vec::from_iter((0..children).map(|index| config_map(&format!("child-{index}"), "1"))))
}

fn repair(ns: &Namespace, host: &Host) {
    ns.set("configmap/child-7", "/data/key", "edited");
    ns.wait_field("configmap/child-7", "/data/key", "1");
    host.settle();
}

fn calls_during(address: &str, plugin: &str, change: impl FnOnce()) -> usize {
    let before = plugin_calls(address, plugin);
    change();
    plugin_calls(address, plugin) - before
}

fn label_rule(group: &str, kind: &str, value: &str) -> Value {
    cel(group, kind, json!({"set": [{"path": "/metadata/labels/tier", "value": value}]}))
}

#[test]
fn a_repair_and_an_edit_call_the_policy_about_that_child_alone() {
    let (ns, host, address) = with_large_bundle();
    let for_repair = calls_during(&address, "configmap", || repair(&ns, &host));
    let for_edit = calls_during(&address, "configmap", || {
        ns.deploy(application(CHILDREN).with("/spec/resources/3/data/key", "2"));
        host.settle();
    });
    assert_eq!(ns.field("configmap/child-3", "/data/key"), "2");
    assert!((2..10).contains(&for_repair) && (2..10).contains(&for_edit), "{for_repair} {for_edit}");
}

#[test]
fn a_new_rule_has_only_the_parents_of_its_kind_planned_again() {
    let (ns, host, address) = with_large_bundle();
    ns.deploy(bundle("small", service("web")));
    host.settle();
    let load = |name, rule: Value| calls_during(&address, "", || host.put_settings(name, &rule));
    assert_eq!(load("for-jobs", label_rule("batch", "Job", "'a'")), 0);
    assert!(load("for-services", label_rule("", "Service", "'a'")) < 10);
    assert_eq!(ns.field("service/web", "/metadata/labels/tier"), "a");
}

#[test]
fn an_answer_is_not_used_again_once_its_config_or_what_it_read_has_changed() {
    let (ns, host, _) = with_large_bundle();
    let all_have = |tier: &str| {
        (0..CHILDREN)
            .for_each(|it| drop(ns.wait_field(&format!("configmap/child-{it}"), "/metadata/labels/tier", tier)))
    };
    for tier in ["a", "b"] {
        host.put_settings("tier", &label_rule("", "ConfigMap", &format!("'{tier}'")));
        all_have(tier);
    }
    host.put_settings("tier", &label_rule("", "ConfigMap", "namespaceObject.metadata.labels.?tier.orValue('none')"));
    all_have("none");
    ns.set(&format!("namespace/{}", ns.name), "/metadata/labels/tier", "gold");
    all_have("gold");
}

#[test]
fn a_plan_that_deletes_asks_afresh() {
    let (ns, _host, address) = with_large_bundle();
    let calls = calls_during(&address, "configmap", || drop(ns.deploy(application(CHILDREN - 1))));
    assert_eq!(ns.find(&format!("configmap/child-{}", CHILDREN - 1)), None);
    assert!(calls >= CHILDREN, "{calls}");
}

#[test]
fn secret_values_from_a_remembered_call_are_still_masked() {
    let (ns, host) = start();
    let manifests = (0..CHILDREN).map(|index| config_map(&format!("child-{index}"), "1"));
    let text = Vec::from_iter(manifests.chain([secret("login", "open-sesame")]).map(|it| it.to_string()));
    ns.apply(secret("source", &text.join("\n---\n")));
    ns.deploy(bundle_from("app", "source"));
    repair(&ns, &host);
    ns.set("configmap/child-7", "/data/key", "open-sesame");
    ns.wait_field("configmap/child-7", "/data/key", "1");
    host.wait_log(&["wrote", "child-7", "***"]);
    assert!(!host.log().contains("open-sesame"));
}
