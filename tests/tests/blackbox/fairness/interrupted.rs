//! A large plan takes a while to send, and stops when what it was made from changes.

use super::*;

const SIDE_BY_SIDE: usize = 12;

/// Holds the first writes that `begin` leads to, and lets them go once the host has heard of `interrupt`.
/// Returns how many such writes there were in the end.
fn interrupted(host: &Host, proxy: &Proxy, verb: &str, begin: impl FnOnce(), interrupt: impl FnOnce()) -> usize {
    let mark = host.mark();
    proxy.hold(&verb.to_uppercase(), "/configmaps/many-");
    begin();
    wait_held(proxy, SIDE_BY_SIDE);
    host.wait_log(&["has had no answer"]);
    interrupt();
    host.settle();
    proxy.release();
    let count = || host.writes_since(mark).iter().filter(|it| it.verb == verb && it.name.starts_with("many-")).count();
    eventually("the held writes", || (count() >= SIDE_BY_SIDE).then_some(()).ok_or(count().to_string()));
    host.settle();
    count()
}

#[test]
fn a_pause_stops_a_prune() {
    let (ns, host, proxy) = start_proxied();
    ns.deploy(bundle("app", config_maps("many", 40)));
    let drop_all = || drop(ns.apply(bundle("app", config_map("other", "1"))));
    let pause = || drop(ns.set("bundle/app", "/metadata/annotations/trimtab.dev~1paused", "true"));
    assert_eq!(interrupted(&host, &proxy, "delete", drop_all, pause), SIDE_BY_SIDE);
    ns.wait_condition("bundle/app", "Ready", "False", "Paused");
}

#[test]
fn a_source_that_is_put_back_stops_a_prune() {
    let (ns, host, proxy) = start_proxied();
    let put = |manifests: Vec<Value>| {
        drop(ns.apply(secret("source", &String::from_iter(manifests.iter().map(Value::to_string)))))
    };
    put(config_maps("many", 40));
    ns.deploy(bundle_from("app", "source"));
    let (drop_all, put_back) = (|| put(config_maps("other", 1)), || put(config_maps("many", 40)));
    assert_eq!(interrupted(&host, &proxy, "delete", drop_all, put_back), SIDE_BY_SIDE);
    ns.wait_gone("configmap/other-0");
    ns.wait_ready("bundle/app");
}

#[test]
fn nothing_more_is_created_for_a_parent_that_is_deleted() {
    for cascade in ["--cascade=orphan", "--cascade=background"] {
        let (ns, host, proxy) = start_proxied();
        let create = || drop(ns.apply(bundle("app", config_maps("many", 40))));
        let delete = || drop(ns.kubectl(&["delete", "bundles.trimtab.dev/app", cascade], "").success());
        assert_eq!(interrupted(&host, &proxy, "patch", create, delete), SIDE_BY_SIDE);
    }
}
