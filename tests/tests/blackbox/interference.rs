//! People and programs that act beside the host: a pause, `kubectl replace`, and a fight over a field.

use trimtab_tests::{objects::*, *};

const SETTINGS: &str = "configmap/settings";
const PAUSED: &str = "/metadata/annotations/trimtab.dev~1paused";

fn replace(ns: &Namespace, object: Value) {
    ns.kubectl(&["replace", "-f", "-"], &object.to_string()).success();
}

#[test]
fn a_paused_parent_creates_repairs_and_prunes_nothing_until_it_is_resumed() {
    let (ns, host) = start();
    ns.deploy(bundle("app", [config_map("settings", "1"), config_map("dropped", "1")]));
    ns.set("bundle/app", PAUSED, "true");
    ns.wait_condition("bundle/app", "Ready", "False", "Paused");
    let mark = host.mark();
    ns.set(SETTINGS, "/data/key", "edited");
    ns.apply(bundle("app", [config_map("settings", "1"), config_map("added", "1")]));
    ns.wait_condition("bundle/app", "Ready", "False", "Paused");
    host.assert_quiet_across_restart();
    assert_eq!(host.writes_to("configmaps", mark), [""; 0]);

    ns.set("bundle/app", PAUSED, Value::Null);
    ns.wait_ready("bundle/app");
    assert_eq!((ns.field(SETTINGS, "/data/key"), ns.find("configmap/dropped")), (json!("1"), None));
    ns.get("configmap/added");
}

#[test]
fn a_pause_does_not_hold_up_deletion() {
    let (ns, _host) = start();
    let children = [config_map("settings", "1"), config_map("last", "1").annotated("trimtab.dev/wave", "1")];
    assert!(ns.deploy(bundle("app", children))["metadata"]["finalizers"].is_array());
    ns.set("bundle/app", PAUSED, "true");
    ns.wait_condition("bundle/app", "Ready", "False", "Paused");
    ns.delete("bundle/app");
    ns.wait_gone("bundle/app");
    assert_eq!(ns.find(SETTINGS), None);
}

#[test]
fn a_replaced_child_gets_its_values_and_marks_back_with_or_without_a_host_at_the_time() {
    let (ns, host) = start();
    let settings = |value| config_map("settings", value).with("/data/untouched", "1");
    ns.deploy(bundle("app", settings("1")));
    let before = ns.get(SETTINGS);
    replace(&ns, settings("replaced"));
    ns.wait_field(SETTINGS, "/data/key", "1");
    host.stop();
    replace(&ns, settings("replaced"));
    host.start();

    let after = ns.wait_field(SETTINGS, "/data/key", "1");
    for field in ["uid", "labels", "annotations", "ownerReferences"] {
        assert_eq!(after["metadata"][field], before["metadata"][field]);
    }
    ns.wait_ready("bundle/app");
    host.assert_quiet_across_restart();
}

#[test]
fn a_running_host_repairs_a_child_of_which_a_replace_leaves_nothing() {
    let (ns, host) = start();
    ns.deploy(bundle("app", config_map("settings", "1")));
    replace(&ns, config_map("settings", "replaced"));
    ns.wait_field(SETTINGS, "/data/key", "1");
    ns.wait_ready("bundle/app");
    host.assert_quiet_across_restart();
}

/// Nothing tells it from someone else's object of the same name.
#[test]
fn a_child_wholly_replaced_with_no_host_is_left_alone_until_it_is_adopted() {
    let (ns, host) = start();
    ns.deploy(bundle("app", config_map("settings", "1")));
    host.stop();
    replace(&ns, config_map("settings", "replaced"));
    let replaced = ns.get(SETTINGS);
    host.start();
    ns.wait_condition("bundle/app", "Stalled", "True", "AlreadyExists");
    assert_eq!(ns.get(SETTINGS), replaced);

    ns.deploy(bundle("app", config_map("settings", "1").annotated("trimtab.dev/adopt", "true")));
    assert_eq!(ns.field(SETTINGS, "/data/key"), "1");
    host.assert_quiet_across_restart();
}

#[test]
fn a_replaced_parent_keeps_its_children_and_prunes_what_it_dropped() {
    let (ns, host) = start();
    ns.deploy(bundle("app", [config_map("settings", "1"), config_map("dropped", "1")]));
    let settings = ns.get(SETTINGS);
    replace(&ns, bundle("app", config_map("settings", "1")));
    ns.wait_ready("bundle/app");
    host.assert_quiet_across_restart();
    assert_eq!((ns.get(SETTINGS), ns.find("configmap/dropped")), (settings, None));
}

/// The inventory goes with the other annotations, and no host has a copy.
#[test]
fn a_parent_replaced_with_no_host_converges_but_what_it_dropped_stays_until_it_is_deleted() {
    let (ns, host) = start();
    ns.deploy(bundle("app", [config_map("settings", "1"), config_map("dropped", "1")]));
    let (uid, dropped) = (ns.uid(SETTINGS), ns.get("configmap/dropped"));
    host.stop();
    replace(&ns, bundle("app", config_map("settings", "2")));
    host.start();
    ns.wait_ready("bundle/app");
    host.assert_quiet_across_restart();
    assert_eq!((ns.uid(SETTINGS), ns.field(SETTINGS, "/data/key")), (uid, json!("2")));
    assert_eq!(ns.get("configmap/dropped"), dropped);

    ns.delete("bundle/app");
    ns.wait_gone("configmap/dropped");
}

#[test]
fn a_fight_over_a_field_is_slowed_down_names_the_rival_and_ends_when_the_rival_stops() {
    const ROUNDS: usize = 20;
    let (ns, host) = start();
    let app = |value| bundle("app", [config_map("settings", "ours"), config_map("sibling", value)]);
    ns.deploy(app("1"));
    let is_reported = || ns.field("bundle/app", "/status/conditions").to_string().contains("FieldConflict");
    let reported_in = (0..ROUNDS).find(|_| {
        ns.send("PATCH", &format!("{SETTINGS}?fieldManager=rival"), &json!({"data": {"key": "theirs"}})).unwrap();
        eventually("a repair or a report", || match ns.field(SETTINGS, "/data/key") == "ours" {
            true => Ok(false),
            false => is_reported().then_some(true).ok_or("neither".into()),
        })
    });
    assert!(reported_in.is_some(), "the host made {ROUNDS} repairs, and reported nothing");
    let said = ns.wait_event("bundle/app", "Warning FieldConflict");
    assert!(said.contains("settings") && said.contains("field manager rival"), "{said}");

    ns.deploy(app("2"));
    assert_eq!([SETTINGS, "configmap/sibling"].map(|target| ns.field(target, "/data/key")), ["ours", "2"]);
    host.assert_quiet_across_restart();
}
