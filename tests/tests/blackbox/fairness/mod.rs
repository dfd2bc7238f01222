//! One tenant beside another: what is large, slow or mistaken in one namespace is not felt in the next.
//!
//! These assert counts and progress. The benchmark has the timings.

mod interrupted;
mod requests;
mod size;

use trimtab_tests::{objects::*, *};

/// A host for two namespaces, not yet started.
fn neighbours() -> (Namespace, Namespace, Host) {
    let [noisy, quiet] = [(); 2].map(|()| Cluster::shared().namespace());
    let host = Host::new(&noisy).with_args(&["--namespace", &quiet.name]);
    (noisy, quiet, host)
}

fn config_maps(prefix: &str, count: usize) -> Vec<Value> {
    (0..count).map(|index| config_map(&format!("{prefix}-{index}"), "1")).collect()
}

#[track_caller]
fn assert_repairs(ns: &Namespace) {
    ns.set("configmap/settings", "/data/key", "edited");
    ns.wait_field("configmap/settings", "/data/key", "1");
}

#[track_caller]
fn wait_held(proxy: &Proxy, count: usize) {
    eventually(&format!("{count} requests at once"), || {
        (proxy.held() >= count).then_some(()).ok_or(proxy.held().to_string())
    });
}

#[test]
fn bundles_behind_a_webhook_that_times_out_say_why_they_wait_and_hold_up_no_other_namespace() {
    let (noisy, quiet, host) = neighbours();
    host.start();
    quiet.deploy(bundle("app", [config_map("settings", "1"), config_map("dropped", "1")]));
    let _webhook = Webhook::silent(&noisy, &["configmaps"]);
    for index in 0..60 {
        noisy.apply(bundle(&format!("slow-{index}"), config_maps(&format!("of-{index}"), 30)));
    }
    assert_repairs(&quiet);
    quiet.deploy(bundle("app", config_map("settings", "1")));
    assert_eq!(quiet.find("configmap/dropped"), None);
    for name in ["bundle/slow-0", "bundle/slow-59"] {
        noisy.wait_condition(name, "Ready", "False", "webhook");
    }
    host.kill();
}

#[test]
fn a_namespace_gets_half_of_the_requests_at_most_and_a_parent_twelve() {
    let (noisy, quiet, host) = neighbours();
    let mut host = host.with_args(&["--max-requests", "40"]);
    let proxy = Proxy::before(&mut host);
    host.start();
    quiet.deploy(bundle("app", config_map("settings", "1")));
    proxy.hold("PATCH", &format!("{}/configmaps", noisy.name));
    for (name, expected) in [("first", 12), ("second", 20)] {
        noisy.apply(bundle(name, config_maps(name, 40)));
        wait_held(&proxy, expected);
        assert_repairs(&quiet);
        assert_eq!(proxy.held(), expected);
    }
    proxy.release();
    ["bundle/first", "bundle/second"].into_iter().for_each(|name| drop(noisy.wait_ready(name)));
    host.assert_quiet();
}

#[test]
fn children_are_read_pruned_and_torn_down_side_by_side() {
    let (ns, _host, proxy) = start_proxied();
    let side_by_side = |method: &str, change: &dyn Fn()| {
        proxy.hold(method, "/configmaps/");
        change();
        wait_held(&proxy, 12);
        proxy.release();
    };
    let later = config_maps("later", 20).into_iter().map(|it| it.annotated("trimtab.dev/wave", "1"));
    let app = |dropped| {
        bundle("app", [config_maps("first", 1), later.clone().collect(), config_maps("dropped", dropped)].concat())
    };
    side_by_side("GET", &|| drop(ns.apply(app(20))));
    ns.wait_ready("bundle/app");
    side_by_side("DELETE", &|| drop(ns.apply(app(0))));
    ns.wait_ready("bundle/app");
    side_by_side("DELETE", &|| ns.delete("bundle/app"));
    ns.wait_gone("bundle/app");
    assert_eq!(ns.names("configmaps?labelSelector=trimtab.dev/managed"), [""; 0]);
}

#[test]
fn many_controllers_that_ask_for_their_children_at_a_restart_do_not_wait_for_each_other() {
    let ns = Cluster::shared().namespace();
    ns.apply(crd_with_status("Puppet"));
    ns.list("puppets");
    let (host, names) = (Host::new(&ns), Vec::from_iter((0..10).map(|index| format!("part-{index}"))));
    for name in &names {
        // With a custom section of its own, each is another component.
        let component = [std::fs::read(plugin_file("puppet")).unwrap(), vec![0, 7, 6], name.as_bytes().into()].concat();
        host.put_file(&format!("{name}.wasm"), component);
        host.put_file(&format!("{name}.yaml"), json!({"config": {"part": name}}).to_string());
    }
    for index in 0..20 {
        let part = |name| json!({"children": [config_map(&format!("{name}-{index}"), "1")], "reportsChildren": true});
        let spec = Value::from_iter(names.iter().map(|name| (name.clone(), part(name))));
        ns.apply(custom("Puppet", &format!("show-{index}"), spec));
    }
    host.start();
    eventually("every child", || {
        let count = ns.names("configmaps?labelSelector=trimtab.dev/managed").len();
        (count == 200).then_some(()).ok_or(count.to_string())
    });
    host.restart();
    assert!(!host.log().contains("PluginTimeout"));
}
