//! Replicas of one host, and hosts that share a cluster.

use super::*;
use rustix::process::Signal;

const LEADER: &str = "trimtab_leader";

fn replica(ns: &Namespace) -> (Host, String) {
    Host::new(ns).with_args(&["--leader-elect"]).listening()
}

/// The Lease is in the namespace of the kubeconfig's context.
fn lease(ns: &Namespace) -> Value {
    let home = Namespace { name: "default".into(), cluster: ns.cluster.clone() };
    home.field(&format!("lease/trimtab.{}", ns.name), "/spec")
}

fn holder(host: &Host) -> Value {
    host.wait_log(&["standing by"])["holder"].take()
}

#[track_caller]
fn assert_repairs(ns: &Namespace) {
    ns.set("configmap/settings", "/data/key", "by hand");
    ns.wait_field("configmap/settings", "/data/key", "1");
}

#[test]
fn a_warm_standby_takes_over_from_a_suspended_leader_which_then_writes_nothing() {
    let ns = Cluster::shared().namespace();
    let [(first, first_address), (second, second_address)] = [replica(&ns), replica(&ns)];
    first.start();
    ns.deploy(bundle("app", config_map("settings", "1")));
    let mark = ns.cluster.mark();
    second.start();
    wait_http(&second_address, "/readyz", 200);
    wait_metric(&second_address, r#"trimtab_watches{kind="ConfigMap"}"#, |watches| watches > 0.0);
    assert_repairs(&ns);
    second.assert_quiet_since(mark);
    assert_eq!(lease(&ns)["holderIdentity"], holder(&first));
    assert_eq!(lease(&ns)["leaseDurationSeconds"], 15);

    first.settle();
    first.signal(Signal::STOP);
    assert_repairs(&ns);
    assert_eq!(lease(&ns)["holderIdentity"], holder(&second));

    // With the new leader suspended in turn, this edit is there for the old one to repair as it wakes.
    second.signal(Signal::STOP);
    let mark = ns.cluster.mark();
    ns.set("configmap/settings", "/data/key", "by hand");
    first.signal(Signal::CONT);
    first.wait_log(&["lost the Lease"]);
    second.signal(Signal::CONT);
    wait_metric(&first_address, LEADER, |leader| leader == 0.0);
    assert_repairs(&ns);
    first.assert_quiet_since(mark);
}

#[test]
fn a_leader_that_stops_gives_up_its_lease_and_the_next_finds_nothing_to_write() {
    let ns = Cluster::shared().namespace();
    let [(first, _), (second, address)] = [replica(&ns), replica(&ns)];
    first.start();
    ns.deploy(bundle("app", config_map("settings", "1")));
    second.start();
    let mark = first.mark();
    assert!(first.stop().success());
    assert_ne!(lease(&ns)["holderIdentity"], holder(&first));
    wait_metric(&address, LEADER, |leader| leader == 1.0);
    second.assert_quiet_since(mark);
    assert_repairs(&ns);
}

#[test]
fn hosts_of_different_namespaces_have_a_lease_each_and_add_up_in_a_plugins_status() {
    let one = private_namespace();
    let other = one.cluster.namespace();
    let registry = Registry::open(&one.cluster);
    let hosts = [&one, &other].map(|ns| replica(ns).0.started());
    one.apply(bundle("app", deployment("web", 3)));
    other.apply(bundle("app", [deployment("web", 2), deployment("api", 2)]));
    let shadow = json!({"source": {"oci": registry.push("pinned-replicas", "policy:1")}});
    one.deploy(plugin("policy", json!({"bundled": "deployment"})).with("/spec/candidate", shadow));
    one.wait_field(POLICY, "/status/candidate/agreed", 1);
    one.wait_field(POLICY, "/status/candidate/differed", 2);
    assert_eq!([&one, &other].map(|ns| lease(ns)["holderIdentity"].take()), hosts.each_ref().map(holder));

    let assert_at_rest = || {
        let marks = hosts.each_ref().map(Host::mark);
        one.patch(POLICY, json!({}).annotated("test.trimtab.dev/nudge", &format!("{marks:?}")));
        hosts.iter().zip(marks).for_each(|(host, mark)| host.assert_quiet_since(mark));
    };
    assert_at_rest();

    one.trimtab(&["plugin", "promote", "policy"]).success();
    other.wait_field("deployment/api", REPLICAS, 3);
    one.set(POLICY, "/spec/source/oci", registry.reference("policy:absent"));
    one.wait_until(POLICY, "both hosts to report", |plugin| {
        let reports = plugin["status"]["hosts"].as_object().into_iter().flatten();
        reports.filter(|(_, report)| report["loadProblem"].is_object()).count() == 2
    });
    assert_at_rest();
}
