//! The host touches only what is its own.

use trimtab_tests::{objects::*, *};

#[test]
fn a_foreign_object_with_a_childs_name_is_neither_overwritten_nor_pruned() {
    let (ns, host) = start();
    let foreign = ns.apply(config_map("taken", "theirs"));
    let said = ns.deploy_stalled(bundle("app", [config_map("taken", "ours"), config_map("sibling", "1")]));
    assert!(said.contains("taken"), "{said}");
    ns.wait_exists("configmap/sibling");

    ns.deploy(bundle("app", config_map("sibling", "1")));
    host.settle();
    assert_eq!(ns.get("configmap/taken"), foreign);
}

#[test]
fn a_child_is_created_once_the_foreign_object_in_its_way_is_gone() {
    let (ns, _host) = start();
    ns.apply(config_map("taken", "theirs"));
    ns.deploy_stalled(bundle("app", config_map("taken", "ours")));
    ns.delete("configmap/taken");
    ns.wait_field("configmap/taken", "/data/key", "ours");
    ns.wait_ready("bundle/app");
}

#[test]
fn a_foreign_object_that_goes_just_before_the_host_watches_it_is_not_waited_for() {
    let (ns, _host, proxy) = start_proxied();
    ns.apply(config_map("taken", "theirs"));
    proxy.hold("BY-NAME", "configmaps");
    ns.apply(bundle("app", config_map("taken", "ours")));
    proxy.wait_held();
    ns.delete("configmap/taken");
    proxy.release();
    ns.wait_ready("bundle/app");
    assert_eq!(ns.field("configmap/taken", "/data/key"), "ours");
}

#[test]
fn the_second_parent_to_want_a_name_stalls_and_names_the_first_even_if_it_asks_to_adopt() {
    let (ns, host) = start();
    ns.deploy(bundle("first", config_map("shared", "1")));
    let shared = ns.get("configmap/shared");
    for child in [config_map("shared", "2"), config_map("shared", "2").annotated("trimtab.dev/adopt", "true")] {
        let said = ns.deploy_stalled(bundle("second", child));
        assert!(said.contains("first"), "{said}");
    }
    host.assert_quiet_across_restart();
    assert_eq!(ns.get("configmap/shared"), shared);
}

#[test]
fn what_others_add_to_a_child_stays_when_the_parent_changes() {
    let (ns, host) = start();
    ns.deploy(bundle("app", config_map("settings", "1").with("/metadata/labels/ours", "1")));
    let mark = host.mark();
    let metadata = json!({"labels": {"team": "a"}, "annotations": {"note": "b"}, "finalizers": ["test.trimtab.dev/c"]});
    ns.patch("configmap/settings", json!({"metadata": metadata, "data": {"extra": "d"}}));
    host.assert_quiet_since(mark);

    ns.deploy(bundle("app", config_map("settings", "2")));
    let live = ns.get("configmap/settings");
    assert_eq!(live["data"], json!({"key": "2", "extra": "d"}));
    assert_eq!(live["metadata"]["labels"]["team"], "a");
    assert_eq!(live["metadata"]["labels"]["ours"], Value::Null);
    assert_eq!(live["metadata"]["annotations"]["note"], "b");
    assert_eq!(live["metadata"]["finalizers"], metadata["finalizers"]);
    host.assert_quiet_across_restart();
}

#[test]
fn a_successor_made_just_before_our_delete_lands_is_not_deleted() {
    let (ns, host, proxy) = start_proxied();
    ns.deploy(bundle("app", [config_map("kept", "1"), config_map("dropped", "ours")]));

    proxy.hold("DELETE", "/configmaps/dropped");
    ns.apply(bundle("app", config_map("kept", "1")));
    proxy.wait_held();
    ns.delete("configmap/dropped");
    let successor = ns.apply(config_map("dropped", "theirs"));
    proxy.release();

    ns.wait_ready("bundle/app");
    host.settle();
    assert_eq!(ns.get("configmap/dropped"), successor);
}
