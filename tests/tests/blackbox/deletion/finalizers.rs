//! The life of the host's finalizer on a Bundle, and the teardown that it covers.

use super::*;

const OURS: &str = "trimtab.dev/bundle";

#[test]
fn a_finalizer_is_there_only_while_something_needs_it() {
    let (ns, _host) = start();
    let elsewhere = ns.cluster.namespace();
    ns.grant("deployer", "ClusterRoleBinding", "edit");
    let plain = || config_map("plain", "1");
    let app = |resources: Vec<Value>| bundle("app", resources).with("/spec/serviceAccountName", "deployer");
    for needy in [
        app(vec![plain(), in_wave("later", 1)]),
        app(vec![plain(), config_map("kept", "1").annotated("trimtab.dev/on-remove", "keep")]),
        app(vec![plain(), config_map("far", "1").with("/metadata/namespace", elsewhere.name.as_str())]),
        app(vec![plain()]).with("/spec/deletionDeadline", "1h"),
    ] {
        ns.deploy(needy);
        assert_eq!(finalizers(&ns, APP), [OURS]);
        ns.deploy(app(vec![plain()]));
        wait_finalizers(&ns, APP, &[]);
    }
}

#[test]
fn the_finalizer_is_stored_before_any_child_and_another_clients_edits_of_the_list_survive() {
    let (ns, host, proxy) = start_proxied();

    proxy.hold("PATCH", "/bundles/app");
    ns.apply(two_waves());
    proxy.wait_held();
    assert_eq!(ns.find("configmap/first"), None);
    set_finalizers(&ns, APP, &[THEIRS]);
    proxy.release();
    ns.wait_ready(APP);
    assert_eq!(finalizers(&ns, APP), [THEIRS, OURS]);

    host.settle();
    proxy.hold("PATCH", "/bundles/app");
    ns.apply(bundle("app", [in_wave("first", 1), in_wave("second", 1)]));
    proxy.wait_held();
    set_finalizers(&ns, APP, &["test.trimtab.dev/newer", OURS]);
    proxy.release();
    wait_finalizers(&ns, APP, &["test.trimtab.dev/newer"]);
}

#[test]
fn waves_go_backwards_and_a_missed_deadline_forces_nothing() {
    let (ns, host) = start();
    ns.deploy(two_waves().with("/spec/deletionDeadline", "2s"));
    set_finalizers(&ns, "configmap/second", &[THEIRS]);
    ns.delete(APP);

    let said = ns.wait_condition(APP, "Stalled", "True", "DeletionDeadlineExceeded");
    assert!(said.contains("second") && said.contains(THEIRS), "{said}");
    host.assert_quiet_across_restart();
    assert!(!is_terminating(&ns, "configmap/first"));
    assert_eq!(finalizers(&ns, "configmap/second"), [THEIRS]);

    set_finalizers(&ns, "configmap/second", &[]);
    ns.wait_gone(APP);
    assert_eq!(ns.find("configmap/first"), None);
}

#[test]
fn each_child_goes_as_its_policy_says() {
    let (ns, _host) = start();
    let claim = object("v1", "PersistentVolumeClaim", "data")
        .with("/spec", json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}));
    let kept = config_map("kept", "1").annotated("trimtab.dev/on-remove", "keep");
    ns.deploy(bundle("app", [claim, kept, config_map("plain", "1")]));
    ns.delete(APP);
    ns.wait_gone(APP);
    let_the_collector_catch_up(&ns);
    assert_eq!(ns.find("configmap/plain"), None);
    for survivor in ["pvc/data", "configmap/kept"] {
        assert!(!is_terminating(&ns, survivor), "{survivor}");
        assert_eq!(ns.field(survivor, "/metadata/labels/trimtab.dev~1managed"), Value::Null, "{survivor}");
    }
}

#[test]
fn a_parent_that_is_terminating_when_first_seen_gets_no_finalizer_and_no_children() {
    let ns = Cluster::shared().namespace();
    ns.apply(two_waves().with("/metadata/finalizers", json!([THEIRS])));
    ns.delete(APP);
    let host = Host::new(&ns).started();
    host.assert_quiet();
    assert_eq!(finalizers(&ns, APP), [THEIRS]);
    assert_eq!(ns.find("configmap/first"), None);
}

#[test]
fn teardown_needs_no_input_of_the_parent_and_goes_on_while_it_is_paused() {
    let (ns, _host) = start();
    let manifests = json!({"apiVersion": "v1", "kind": "List", "items": two_waves()["spec"]["resources"]});
    ns.apply(secret("source", &manifests.to_string()));
    ns.deploy(bundle("app", []).with("/spec/resourcesFrom", json!([{"secretName": "source"}])));
    ns.delete("secret/source");
    ns.wait_condition(APP, "Stalled", "True", "SourceMissing");
    ns.patch(APP, json!({}).annotated("trimtab.dev/paused", "true"));
    assert_eq!(finalizers(&ns, APP), [OURS]);

    ns.delete(APP);
    ns.wait_gone(APP);
    assert_eq!([ns.find("configmap/first"), ns.find("configmap/second")], [None, None]);
}

#[test]
fn a_deleted_namespace_takes_its_children_and_the_account_with_it() {
    let (ns, host) = start();
    ns.grant("deployer", "RoleBinding", "edit");
    ns.deploy(two_waves().with("/spec/serviceAccountName", "deployer"));
    let (mark, namespace) = (host.mark(), format!("namespace/{}", ns.name));
    ns.delete(&namespace);
    ns.wait_gone(&namespace);
    assert!(host.requests_since(mark).iter().all(|request| request.verb != "delete"));
}

#[test]
fn what_the_account_can_no_longer_delete_stalls_with_the_way_out() {
    let (ns, _host) = start();
    ns.grant("deployer", "RoleBinding", "edit");
    ns.deploy(two_waves().with("/spec/serviceAccountName", "deployer"));
    ns.delete("serviceaccount/deployer");
    ns.delete(&format!("rolebinding/{}-deployer-edit", ns.name));
    let deployer = format!("--as=system:serviceaccount:{}:deployer", ns.name);
    eventually("the account to lose its rights", || {
        let answer = ns.kubectl(&["auth", "can-i", "delete", "configmaps", &deployer], "").stdout;
        answer.starts_with("no").then_some(()).ok_or(answer)
    });
    ns.delete(APP);
    let said = ns.wait_condition(APP, "Stalled", "True", "Forbidden");
    assert!(["second", "deployer", "spec.serviceAccountName"].iter().all(|part| said.contains(part)), "{said}");

    ns.grant("successor", "RoleBinding", "edit");
    ns.set(APP, "/spec/serviceAccountName", "successor");
    ns.wait_gone(APP);
    assert_eq!(ns.find("configmap/first"), None);
}
