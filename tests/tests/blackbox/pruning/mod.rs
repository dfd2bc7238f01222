//! Children that a parent no longer wants.

mod gate;
mod in_use;
mod kept;
mod modes;
mod order;

use trimtab_tests::{objects::*, *};

const APP: &str = "bundle/app";

/// Waits until the parent says that the pruning of this child waits, and returns all that it says.
#[track_caller]
fn wait_pruning_waits(ns: &Namespace, parent: &str, kind: &str, name: &str) -> String {
    let said = ns.wait_condition(parent, "Ready", "False", &format!("pruning of {kind} {}/{name}", ns.name));
    assert!(said.contains("waits for"), "{said}");
    said
}

/// As `start`, with the guest in `tests/guests/puppet`.
fn start_puppet(config: Value) -> (Namespace, Host) {
    let ns = Cluster::shared().namespace();
    ns.apply([crd_with_status("Puppet"), crd("Chore", "Namespaced")]);
    ns.list("puppets");
    ns.list("chores");
    let host = Host::new(&ns).with_plugin("puppet");
    host.put_file("puppet.yaml", json!({"config": config}).to_string());
    (ns, host.started())
}

#[test]
fn a_dropped_child_is_deleted_once() {
    let (ns, host) = start();
    ns.deploy(bundle("app", [config_map("kept", "1"), config_map("dropped", "1")]));
    let mark = host.mark();
    ns.deploy(bundle("app", config_map("kept", "1")));
    ns.wait_gone("configmap/dropped");
    host.assert_quiet_across_restart();
    assert_eq!(host.writes_to("configmaps", mark), ["delete configmaps/dropped"]);
}

#[test]
fn the_last_child_of_its_kind_is_pruned_though_it_was_dropped_while_the_host_was_dead() {
    let (ns, host) = start();
    ns.deploy(bundle("app", [config_map("kept", "1"), service("dropped")]));
    host.kill();
    ns.apply(bundle("app", config_map("kept", "1")));
    host.start();
    ns.wait_gone("service/dropped");
}

#[test]
fn a_dropped_child_that_a_finalizer_holds_is_not_deleted_again() {
    let (ns, host) = start();
    ns.deploy(bundle("app", [config_map("kept", "1"), config_map("held", "1")]));
    ns.set("configmap/held", "/metadata/finalizers", json!(["test.trimtab.dev/hold"]));
    let mark = host.mark();
    ns.apply(bundle("app", config_map("kept", "1")));
    ns.wait_until("configmap/held", "to terminate", |held| held["metadata"]["deletionTimestamp"].is_string());
    host.assert_quiet_across_restart();
    assert_eq!(host.writes_to("configmaps", mark), ["delete configmaps/held"]);

    ns.set("configmap/held", "/metadata/finalizers", Value::Null);
    ns.wait_ready("bundle/app");
}

#[test]
fn a_plan_that_would_prune_every_child_is_held_until_the_parent_allows_it() {
    let (ns, host) = start();
    ns.deploy(bundle("app", [config_map("one", "1"), config_map("two", "1")]));
    let mark = host.mark();
    let said = ns.deploy_stalled(bundle("app", []));
    assert!(said.contains("trimtab.dev/allow-empty"), "{said}");
    host.assert_quiet_across_restart();
    assert_eq!(host.writes_to("configmaps", mark), [""; 0]);

    ns.apply(bundle("app", []).annotated("trimtab.dev/allow-empty", "true"));
    ns.wait_gone("configmap/one");
    ns.wait_gone("configmap/two");
    ns.wait_ready("bundle/app");
}

#[test]
fn a_bundle_that_never_had_children_is_ready() {
    let (ns, host) = start();
    ns.deploy(bundle("app", []));
    host.assert_quiet();
}

#[test]
fn a_plan_that_names_one_child_twice_prunes_nothing() {
    let (ns, host) = start();
    ns.deploy(bundle("app", [config_map("twin", "1"), config_map("other", "1")]));
    let mark = host.mark();
    let said = ns.deploy_stalled(bundle("app", [config_map("twin", "1"), config_map("twin", "2")]));
    assert!(said.contains("twin"), "{said}");
    assert_eq!(host.writes_to("configmaps", mark), [""; 0]);
}

#[test]
fn a_plain_bundle_needs_no_finalizer_and_its_children_go_with_it_even_without_a_host() {
    let (ns, host) = start();
    let app = ns.deploy(bundle("app", config_map("settings", "1")));
    assert_eq!(app["metadata"]["finalizers"], Value::Null);
    host.stop();
    ns.delete("bundle/app");
    ns.wait_gone("configmap/settings");
}
