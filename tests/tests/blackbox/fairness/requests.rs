//! What the host asks of the API server stays bounded, and it listens when the server says to wait.

use super::*;
use std::time::Duration;

#[test]
fn kinds_that_are_not_installed_are_asked_for_once_and_noticed_when_they_come() {
    let (ns, _host, proxy) = start_proxied();
    let absent = (0..300).map(|index| object(&format!("absent-{index}.example/v1"), "Ghost", "one"));
    ns.apply(bundle("absent", Vec::from_iter(absent)));
    ns.apply(bundle("late", custom("Straggler", "one", json!({}))));
    for name in ["bundle/absent", "bundle/late"] {
        ns.wait_condition(name, "Ready", "False", "KindNotInstalled");
    }
    let looks = || proxy.arrivals(&["GET /apis"]).len() - proxy.arrivals(&["GET /apis/"]).len();
    let before = looks();
    eventually("three more looks", || (looks() >= before + 3).then_some(()).ok_or(looks().to_string()));
    ns.apply(crd("Straggler", "Namespaced"));
    ns.grant("admin", "ClusterRoleBinding", "cluster-admin");
    ns.wait_ready("bundle/late");
    // Its version, and its group.
    assert_eq!(proxy.arrivals(&["/apis/absent-"]).len(), 2 * 300);
}

#[test]
fn many_names_that_are_taken_share_a_watch_which_still_tells_when_one_is_free() {
    let (ns, _host, proxy) = start_proxied();
    ns.apply(config_maps("taken", 200));
    assert!(ns.deploy_stalled(bundle("app", config_maps("taken", 200))).starts_with("AlreadyExists"));
    assert_eq!(proxy.arrivals(&["/configmaps", "fieldSelector=", "limit="]).len(), 16);
    ns.delete("configmap/taken-199");
    ns.wait_field("configmap/taken-199", "/metadata/labels/trimtab.dev~1managed", "true");
}

#[test]
fn a_watch_whose_connection_breaks_is_resumed_and_misses_nothing() {
    let (ns, host, proxy) = start_proxied();
    ns.deploy(bundle("app", [config_map("settings", "1"), config_map("other", "1")]));
    host.settle();
    let lists = || proxy.arrivals(&["/configmaps", "limit="]).len();
    let before = lists();
    proxy.silence_watches("/configmaps");
    ns.set("configmap/settings", "/data/key", "edited");
    ns.delete("configmap/other");
    proxy.break_watches("/configmaps");
    ns.wait_field("configmap/settings", "/data/key", "1");
    ns.wait_exists("configmap/other");
    assert_eq!(lists(), before);
}

#[track_caller]
fn assert_paused(proxy: &Proxy, parts: &[&str], pause: Duration) {
    let arrivals = proxy.arrivals(parts);
    assert!(arrivals[1] - arrivals[0] >= pause, "{arrivals:?}");
}

#[test]
fn a_write_a_list_and_a_watch_each_wait_as_long_as_the_server_asks() {
    for (method, parts) in
        [("PATCH", ["PATCH", "/secrets/"]), ("GET", ["limit=", "/secrets"]), ("WATCH", ["watch=", "/secrets"])]
    {
        let (ns, _host, proxy) = start_proxied();
        proxy.throttle(method, "/secrets", 2);
        ns.apply(bundle("app", secret("password", "1")));
        wait_held(&proxy, 2);
        proxy.release();
        ns.wait_ready("bundle/app");
        assert_paused(&proxy, &parts, Duration::from_secs(2));
    }
}

#[test]
fn during_a_long_pause_no_parent_with_a_missing_child_says_ready() {
    let (ns, _host, proxy) = start_proxied();
    let names = ["first", "second"];
    names.into_iter().for_each(|name| drop(ns.deploy(bundle(name, config_map(name, "1")))));
    proxy.throttle("PATCH", "/configmaps/", 86_400);
    for (name, reason) in names.into_iter().zip(["WriteFailed", "Throttled"]) {
        ns.delete(&format!("configmap/{name}"));
        ns.wait_condition(&format!("bundle/{name}"), "Ready", "False", reason);
    }
    assert_eq!(proxy.held(), 1);
}

#[test]
fn a_parent_whose_repair_queues_behind_its_namespaces_slow_writes_says_so() {
    let ns = Cluster::shared().namespace();
    let mut host = Host::new(&ns).with_args(&["--max-requests", "8"]);
    let proxy = Proxy::before(&mut host);
    host.start();
    ns.deploy(bundle("older", config_map("settings", "1")));
    proxy.hold("PATCH", "/configmaps/");
    ns.apply(bundle("slow", config_maps("slow", 40)));
    wait_held(&proxy, 4);
    ns.delete("configmap/settings");
    ns.wait_condition("bundle/older", "Ready", "False", "SlowWrite");
    assert_eq!(proxy.held(), 4);
}

#[test]
fn a_server_that_is_slow_for_everything_gets_one_status_write_for_each_change() {
    let (ns, _host, proxy) = start_proxied();
    let application = |name, value| bundle(name, [config_map(name, value), secret(name, value)]);
    ns.deploy(application("edited", "1"));
    let status_writes = || proxy.arrivals(&["PATCH ", "/bundles/", "/status"]).len();
    let before = status_writes();
    proxy.delay_all(Duration::from_secs(4));
    // No write to the parent goes before these children's.
    ns.deploy(application("edited", "2"));
    assert_eq!(status_writes() - before, 1);
    ns.deploy(application("new", "1"));
    assert_eq!(status_writes() - before, 2);
}

#[test]
fn release_waits_out_a_throttled_write() {
    let (ns, host, proxy) = start_proxied();
    ns.deploy(bundle("app", config_map("settings", "1")));
    host.stop();
    proxy.throttle("PATCH", "/configmaps/", 1);
    std::thread::scope(|scope| {
        let kubeconfig = [("KUBECONFIG", host.account.kubeconfig.to_str().unwrap())];
        let ns = &ns;
        let release = scope.spawn(move || ns.trimtab_with_env(&["release", "--all", "-n", &ns.name], &kubeconfig));
        wait_held(&proxy, 2);
        proxy.release();
        release.join().unwrap().success();
    });
    assert_eq!(ns.field("configmap/settings", "/metadata/ownerReferences"), Value::Null);
}
