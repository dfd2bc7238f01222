//! The order of removal leaves nothing without the program that must finalize it.

use super::*;

const FINALIZERS: &str = "/metadata/finalizers";

fn hold() -> Value {
    json!(["test.trimtab.dev/operator"])
}

#[track_caller]
fn wait_terminating(ns: &Namespace, target: &str) {
    ns.wait_until(target, "to terminate", |it| it["metadata"]["deletionTimestamp"].is_string());
}

/// Deploys a CRD, its operator and an object with that operator's finalizer, and has `remove` take them away.
fn assert_the_operator_outlives_its_object(kind: &str, remove: impl Fn(&Namespace)) {
    let (ns, host) = start();
    let one = format!("{kind}/one");
    // The waves say the opposite.
    let operator = deployment("operator", 1).annotated("trimtab.dev/wave", "1");
    ns.deploy(as_admin(&ns, [crd(kind, "Namespaced"), operator, custom(kind, "one", json!({}))]));
    ns.set(&one, FINALIZERS, hold());
    let mark = host.mark();
    remove(&ns);
    wait_terminating(&ns, &one);
    host.assert_quiet_across_restart();
    let first = format!("delete {}s/one", kind.to_lowercase());
    assert_eq!(host.deletes_since(mark), [&*first]);

    ns.set(&one, FINALIZERS, Value::Null);
    ns.wait_gone("deployment/operator");
    assert_eq!(host.deletes_since(mark), [&*first, "delete deployments/operator"]);
}

#[test]
fn in_a_teardown_objects_of_the_bundles_own_crds_go_before_their_operator() {
    assert_the_operator_outlives_its_object("Kettle", |ns| ns.delete(APP));
}

#[test]
fn in_a_prune_objects_of_the_bundles_own_crds_go_before_their_operator() {
    assert_the_operator_outlives_its_object("Teapot", |ns| drop(ns.apply(as_admin(ns, config_map("other", "1")))));
}

#[test]
fn a_crd_that_is_to_be_deleted_takes_others_objects_with_it_while_the_operator_still_runs() {
    let (ns, host) = start();
    let definition = crd("Samovar", "Namespaced").annotated("trimtab.dev/on-remove", "delete");
    ns.deploy(as_admin(&ns, [definition, deployment("operator", 1)]));
    ns.apply(custom("Samovar", "theirs", json!({})).with(FINALIZERS, hold()));
    let mark = host.mark();
    ns.delete(APP);
    wait_terminating(&ns, "samovar/theirs");
    assert_eq!(host.deletes_since(mark), ["delete customresourcedefinitions/samovars.test.trimtab.dev"]);

    ns.set("samovar/theirs", FINALIZERS, Value::Null);
    ns.wait_gone(APP);
    ns.wait_gone("deployment/operator");
}

/// Deploys a Deployment one wave above its settings, and has `remove` take both away while its Pod is slow to end.
fn assert_the_next_wave_waits_for_the_pods(remove: impl Fn(&Namespace)) {
    let (ns, host) = start();
    ns.deploy(bundle("app", [config_map("settings", "1"), deployment("web", 1).annotated("trimtab.dev/wave", "1")]));
    let pod = format!("pod/{}", ns.names("pods")[0]);
    ns.set(&pod, FINALIZERS, hold());
    let mark = host.mark();
    remove(&ns);
    wait_terminating(&ns, &pod);
    host.assert_quiet_across_restart();
    assert_eq!(host.deletes_since(mark), ["delete deployments/web"]);

    ns.set(&pod, FINALIZERS, Value::Null);
    ns.wait_gone("configmap/settings");
    assert_eq!(ns.find("deployment/web"), None);
}

#[test]
fn a_teardown_waits_for_the_pods_of_the_wave_above() {
    assert_the_next_wave_waits_for_the_pods(|ns| ns.delete(APP));
}

#[test]
fn a_prune_waits_for_the_pods_of_the_wave_above() {
    assert_the_next_wave_waits_for_the_pods(|ns| drop(ns.apply(bundle("app", service("other")))));
}

#[test]
fn a_namespace_or_a_crd_is_not_pruned_while_a_wanted_child_would_go_with_it() {
    let (ns, host) = start();
    let home = format!("{}-more", ns.name);
    let holders = [object("v1", "Namespace", &home), crd("Urn", "Namespaced")];
    let holders = holders.map(|holder| holder.annotated("trimtab.dev/on-remove", "delete"));
    let contents = [config_map("inside", "1").with("/metadata/namespace", &*home), custom("Urn", "one", json!({}))];
    ns.deploy(as_admin(&ns, [holders, contents.clone()].concat()));
    let mark = host.mark();
    let said = ns.deploy_stalled(as_admin(&ns, contents));
    assert!(said.starts_with("StillNeeded"), "{said}");
    assert_eq!(host.deletes_since(mark), [""; 0]);
}

#[test]
fn a_slip_in_an_annotation_that_protects_a_child_is_reported_and_nothing_is_pruned() {
    let (ns, host) = start();
    ns.deploy(bundle("app", config_map("old", "1")));
    let mark = host.mark();
    let said = ns.deploy_stalled(bundle("app", config_map("new", "1").annotated("trimtab.dev/onremove", "keep")));
    assert!(said.contains("did you mean trimtab.dev/on-remove?"), "{said}");
    ns.apply(bundle("app", config_map("new", "1")).annotated("trimtab.dev/prun", "when-ready"));
    ns.wait_condition(APP, "Stalled", "True", "did you mean trimtab.dev/prune?");
    assert_eq!(host.deletes_since(mark), [""; 0]);
}
