//! Each limit, obeyed and violated by the guest in `tests/guests/unruly`.

use trimtab_tests::{objects::*, *};

fn stage() -> (Namespace, Host) {
    let ns = Cluster::shared().namespace();
    ns.apply(crd_with_status("Stunt"));
    ns.list("stunts");
    let host = Host::new(&ns).with_plugin("unruly").started();
    (ns, host)
}

fn stunt(act: &str, amount: u64, children: impl Manifests) -> Value {
    custom("Stunt", "show", json!({"act": act, "amount": amount, "children": children.objects()}))
}

/// Goes from a plan with two children to `violation`, which must be reported and change no child, and back.
#[track_caller]
fn assert_contained(ns: &Namespace, host: &Host, violation: Value, cause: &str) {
    let children = |value| [config_map("one", value), config_map("two", value)];
    ns.deploy(stunt("", 0, children("before")));
    let mark = host.mark();
    ns.apply(violation);
    let said = ns.wait_condition("stunt/show", "Ready", "False", cause);
    assert!(said.contains("unruly"), "the plugin is not named: {said}");
    assert_eq!(host.writes_to("configmaps", mark), [""; 0]);

    ns.deploy(stunt("", 0, children("after")));
    assert_eq!(ns.field("configmap/two", "/data/key"), "after");
}

fn one_child() -> Value {
    config_map("one", "changed")
}

#[test]
fn a_call_that_works_for_a_while_finishes() {
    let (ns, _host) = stage();
    ns.deploy(stunt("count", 5_000_000, one_child()));
    assert_eq!(ns.field("configmap/one", "/data/key"), "changed");
}

#[test]
fn an_endless_loop_is_stopped() {
    let (ns, host) = stage();
    assert_contained(&ns, &host, stunt("loop", 0, one_child()), "PluginTimeout");
}

#[test]
fn memory_within_the_limit_is_given_afresh_to_every_call() {
    let (ns, _host) = stage();
    for mebibytes in [40, 41, 42] {
        ns.deploy(stunt("allocate", mebibytes, config_map("one", &mebibytes.to_string())));
    }
    assert_eq!(ns.field("configmap/one", "/data/key"), "42");
}

#[test]
fn memory_past_the_limit_is_refused() {
    let (ns, host) = stage();
    assert_contained(&ns, &host, stunt("allocate", 100, one_child()), "PluginOutOfMemory");
}

#[test]
fn output_within_the_limit_is_carried_out() {
    let (ns, _host) = stage();
    ns.deploy(stunt("output", 3, []));
    assert_eq!(ns.field("configmap/ballast-2", "/data/key").as_str().unwrap().len(), 512 << 10);
}

#[test]
fn output_past_the_limit_is_refused() {
    let (ns, host) = stage();
    // So that the output limit is the first one that the call meets.
    host.until_idle(|| host.put_file("unruly.yaml", "limits: {memory: 256Mi, timeout: 30s}"));
    assert_contained(&ns, &host, stunt("output", 70, one_child()), "PluginOutputTooLarge");
}

#[test]
fn log_lines_within_the_limit_all_arrive_under_the_plugins_name() {
    let (ns, host) = stage();
    ns.deploy(stunt("log", 10, one_child()));
    for line in 0..10 {
        host.wait_log(&["unruly", &format!("chatter {line}")]);
    }
}

#[test]
fn log_lines_past_the_limit_are_dropped_and_the_call_goes_on() {
    let (ns, host) = stage();
    ns.deploy(stunt("log", 2000, one_child()));
    host.wait_log(&["unruly", "dropped"]);
    assert!(host.log().contains("chatter 0") && !host.log().contains("chatter 1999"));
}

#[test]
fn a_huge_log_line_does_not_reach_the_log_whole() {
    let (ns, host) = stage();
    ns.deploy(stunt("shout", 1 << 20, one_child()));
    assert!(host.log().len() < 1 << 20);
}

#[test]
fn a_panic_is_reported_with_its_message() {
    let (ns, host) = stage();
    assert_contained(&ns, &host, stunt("panic", 0, one_child()), "the stunt went wrong");
    assert!(ns.wait_event("stunt/show", "the stunt went wrong").starts_with("Warning"));
}

#[test]
fn endless_recursion_is_a_trap_like_any_other() {
    let (ns, host) = stage();
    assert_contained(&ns, &host, stunt("recurse", 0, one_child()), "stack");
}

#[test]
fn a_plan_with_rubbish_in_it_is_not_carried_out_at_all() {
    let (ns, host) = stage();
    let nameless = json!({"apiVersion": "v1", "kind": "ConfigMap"});
    for rubbish in [json!(42), json!({"metadata": {"name": "kindless"}}), nameless, config_map("../one", "1")] {
        assert_contained(&ns, &host, stunt("", 0, [one_child(), rubbish]), "Invalid");
    }
}

#[test]
fn a_plugins_own_failure_becomes_the_condition_and_prunes_nothing() {
    let (ns, host) = stage();
    ns.deploy(stunt("", 0, [config_map("one", "1"), config_map("two", "1")]));
    let mark = host.mark();
    let said = ns.deploy_stalled(stunt("fail", 0, one_child()));
    assert!(said.starts_with("StageFright") && said.contains("not today"), "{said}");
    assert_eq!(host.writes_to("configmaps", mark), [""; 0]);
}

#[test]
fn a_plugin_reads_and_writes_only_what_it_asked_for() {
    let (ns, host) = stage();
    let elsewhere = ns.cluster.namespace();
    ns.apply(secret("private", "1"));
    let far = config_map("far", "1").with("/metadata/namespace", elsewhere.name.as_str());
    let mark = host.mark();
    for (overreach, kind) in
        [(stunt("snoop", 0, []), "Secret"), (stunt("", 0, service("web")), "Service"), (stunt("", 0, far), "ConfigMap")]
    {
        let said = ns.deploy_stalled(overreach);
        assert!(said.contains(kind), "{said}");
    }
    let writes = host.writes_since(mark);
    assert!(writes.iter().all(|write| ["stunts", "events"].contains(&write.resource.as_str())), "{writes:?}");
}

#[test]
fn a_policy_that_fails_or_renames_its_child_holds_up_that_child_alone() {
    let (ns, host) = stage();
    let mark = host.mark();
    for act in ["panic", "loop", "rename"] {
        ns.apply(bundle(
            "app",
            [object("v1", "ServiceAccount", "robot").annotated("act", act), config_map("sibling", act)],
        ));
        ns.wait_condition("bundle/app", "Ready", "False", "unruly");
        ns.wait_field("configmap/sibling", "/data/key", act);
    }
    assert_eq!(host.writes_to("serviceaccounts", mark), [""; 0]);
}

#[test]
fn other_plugins_objects_do_not_queue_behind_a_plugin_that_loops() {
    const LOOPS: usize = 100;
    let (ns, _host) = stage();
    for index in 0..LOOPS {
        ns.apply(stunt("loop", 0, []).with("/metadata/name", format!("loop-{index}")));
    }
    ns.deploy(bundle("app", config_map("settings", "1")));
    let served = ns.list("stunts").iter().filter(|stunt| stunt["status"].is_object()).count();
    assert!(served < LOOPS / 2, "the Bundle waited for {served} of {LOOPS} earlier calls to time out");
}
