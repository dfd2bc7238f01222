//! A policy's `prepare` steps, by the guest in `tests/guests/puppet`.

use trimtab_tests::{objects::*, *};

fn stage() -> (Namespace, Host) {
    let ns = Cluster::shared().namespace();
    ns.apply(crd("Chore", "Namespaced"));
    ns.list("chores");
    let host = Host::new(&ns).with_plugin("puppet").started();
    (ns, host)
}

fn after(steps: impl Manifests) -> Value {
    bundle("app", custom("Chore", "chore", json!({"steps": steps.objects()})))
}

fn step(verb: &str, kind: &str, name: &str) -> Value {
    json!({"verb": verb, "kind": kind, "name": name, "patch": {"metadata": {"labels": {"done": "true"}}}})
}

/// Makes a target for each verb, and returns a parent with a step on each.
fn one_step_of_each_verb(ns: &Namespace) -> Value {
    ns.wait_exists("serviceaccount/default");
    let pod = object("v1", "Pod", "evicted").with("/spec/containers", json!([{"name": "main", "image": "app:1"}]));
    ns.apply([config_map("patched", "1"), config_map("deleted", "1"), pod]);
    ns.wait_field("pod/evicted", "/status/phase", "Running");
    after([
        step("patch", "ConfigMap", "patched"),
        step("evict", "Pod", "evicted"),
        step("delete", "ConfigMap", "deleted"),
    ])
}

/// The writes to children and to the targets of steps.
fn acts_since(host: &Host, mark: Mark) -> Vec<Request> {
    let mut writes = host.writes_since(mark);
    writes.retain(|write| write.resource != "bundles" && write.resource != "events");
    writes
}

#[test]
fn each_step_is_carried_out_once_and_before_the_child() {
    let (ns, host) = stage();
    let parent = one_step_of_each_verb(&ns);
    let mark = host.mark();
    ns.deploy(parent);
    host.assert_quiet_across_restart();
    assert_eq!(
        acts_since(&host, mark),
        ["patch configmaps/patched", "create pods/evicted/eviction", "delete configmaps/deleted", "patch chores/chore"]
    );
    assert_eq!(ns.field("configmap/patched", "/metadata/labels"), json!({"done": "true"}));
    assert_eq!((ns.find("pod/evicted"), ns.find("configmap/deleted")), (None, None));
}

#[test]
fn one_step_beyond_the_grants_holds_back_them_all_and_names_the_grant_to_add() {
    let (ns, host) = stage();
    let parent = one_step_of_each_verb(&ns);
    let grant = |verbs: Vec<&str>| {
        let grants = json!([{"apiGroups": [""], "kinds": ["ConfigMap", "Pod"], "verbs": verbs}]);
        host.until_idle(|| host.put_file("puppet.yaml", json!({"grants": grants}).to_string()));
    };
    let verbs = ["read", "patch", "evict", "delete"];
    let mark = host.mark();
    for (missing, kind) in [("patch", "ConfigMap"), ("evict", "Pod"), ("delete", "ConfigMap")] {
        grant(verbs.into_iter().filter(|verb| *verb != missing).collect());
        ns.apply(parent.clone());
        let said = ns.wait_condition("bundle/app", "Stalled", "True", &format!(r#"["{kind}"],"verbs":["{missing}"]"#));
        assert!(said.starts_with("NotGranted") && said.contains("puppet"), "{said}");
    }
    host.assert_quiet_across_restart();
    assert_eq!(acts_since(&host, mark), [""; 0]);

    grant(verbs.into());
    ns.wait_ready("bundle/app");
}

#[test]
fn a_step_is_refused_in_another_namespace_on_an_unread_object_and_on_finalizers() {
    let (ns, host) = stage();
    let other = ns.cluster.namespace();
    ns.apply(config_map("target", "1"));
    other.apply(config_map("target", "1"));
    let mark = host.mark();
    for (step, cause) in [
        (step("delete", "ConfigMap", "target").with("/namespace", other.name.as_str()), "needs the grant"),
        (step("delete", "ConfigMap", "target").with("/blind", true), "did not read"),
        (step("patch", "ConfigMap", "target").with("/patch/metadata/finalizers", json!([])), "metadata.finalizers"),
    ] {
        ns.apply(after(step));
        ns.wait_condition("bundle/app", "Ready", "False", cause);
    }
    assert_eq!(acts_since(&host, mark), [""; 0]);
}

#[test]
fn under_a_bundles_account_a_step_needs_that_accounts_rights_too() {
    let (ns, _host) = stage();
    ns.apply(config_map("target", "1"));
    ns.grant("deployer", "RoleBinding", "view");
    let parent = after(step("delete", "ConfigMap", "target")).with("/spec/serviceAccountName", "deployer");
    let said = ns.deploy_stalled(parent);
    assert!(said.starts_with("Forbidden") && said.contains("deployer"), "{said}");
    ns.get("configmap/target");

    ns.grant("deployer", "RoleBinding", "cluster-admin");
    ns.wait_ready("bundle/app");
    assert_eq!(ns.find("configmap/target"), None);
}
