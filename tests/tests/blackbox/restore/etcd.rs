//! etcd goes back to a snapshot under a running host.

use super::*;

/// Waits until the host has listed its ConfigMaps since the mark, and watches them again.
fn wait_for_a_relist(host: &Host, mark: Mark) {
    eventually("the host to list and watch its ConfigMaps", || {
        let requests = host.requests_since(mark);
        let verbs = requests.iter().filter(|request| request.resource == "configmaps").map(|request| &request.verb);
        let is_watching = verbs.skip_while(|verb| *verb != "list").any(|verb| verb == "watch");
        is_watching.then_some(()).ok_or(format!("{requests:?}"))
    });
}

fn assert_children_follow_the_restored_parent(bump: bool) {
    let cluster = Cluster::start(Options { controllers: false, ..Options::default() });
    let ns = cluster.namespace();
    let mut host = Host::new(&ns);
    let proxy = Proxy::before(&mut host);
    host.start();
    let app = |value, other| bundle("app", [config_map("settings", value), config_map(other, "1")]);
    let children = || [SETTINGS, "configmap/saved", "configmap/undone", "configmap/unborn"].map(|it| ns.find(it));
    ns.deploy(app("saved", "saved"));
    host.settle();
    let (saved, snapshot) = (children(), cluster.snapshot());

    // So that the undone versions are far ahead of those that the restored etcd gives out.
    (0..200).for_each(|round| drop(ns.apply(config_map("noise", &round.to_string()))));
    ns.deploy(app("undone", "undone"));
    ns.deploy(bundle("unborn", config_map("unborn", "1")));
    let mark = host.mark();

    // The host sees the restored children while it still remembers the undone parents. The second list gives it the
    // time to act on the first.
    proxy.hold("GET", "/bundles");
    cluster.restore(&snapshot, bump);
    wait_for_a_relist(&host, mark);
    let listed = cluster.mark();
    proxy.fail_watches("/configmaps", 410);
    wait_for_a_relist(&host, listed);
    proxy.release();
    assert_eq!(host.writes_to("configmaps", mark), [""; 0]);
    assert_eq!(children(), saved);

    ns.set(SETTINGS, "/data/key", "edited");
    ns.wait_field(SETTINGS, "/data/key", "saved");
    ns.deploy(app("later", "later"));
    assert_eq!((ns.field(SETTINGS, "/data/key"), ns.find("configmap/saved")), ("later".into(), None));
    host.assert_quiet_across_restart();
}

#[test]
fn children_follow_the_restored_parent_when_versions_are_used_again() {
    assert_children_follow_the_restored_parent(false);
}

#[test]
fn children_follow_the_restored_parent_when_the_revision_is_bumped() {
    assert_children_follow_the_restored_parent(true);
}

#[test]
fn a_plan_that_a_restore_interrupts_is_not_carried_on() {
    let cluster = Cluster::start(Options { controllers: false, ..Options::default() });
    let ns = cluster.namespace();
    let mut host = Host::new(&ns);
    let proxy = Proxy::before(&mut host);
    host.start();
    ns.deploy(bundle("app", config_map("settings", "saved")));
    let (mark, snapshot) = (host.mark(), cluster.snapshot());

    proxy.hold("PATCH", "/configmaps/settings");
    ns.apply(bundle("app", [config_map("settings", "undone"), config_map("unborn", "1")]));
    proxy.wait_held();
    cluster.restore(&snapshot, true);
    wait_for_a_relist(&host, mark);
    proxy.release();
    host.settle();
    ns.wait_field(SETTINGS, "/data/key", "saved");
    assert_eq!(ns.find("configmap/unborn"), None);
}

#[test]
fn a_hand_over_that_the_snapshot_caught_halfway_is_finished_though_the_childs_watch_lags() {
    let cluster = Cluster::start(Options { controllers: false, ..Options::default() });
    let ns = cluster.namespace();
    let mut host = Host::new(&ns);
    let proxy = Proxy::before(&mut host);
    host.start();
    let (moved, stays) = (config_map("moved", "1"), service("stays"));
    ns.deploy(bundle("giver", [moved.clone(), stays.clone()]));
    let uid = ns.uid("configmap/moved");
    host.kill();
    ns.apply([bundle("giver", stays), bundle("taker", moved.annotated("trimtab.dev/adopt", "true"))]);
    let snapshot = cluster.snapshot();
    host.start();
    ["bundle/giver", "bundle/taker"].into_iter().for_each(|name| drop(ns.wait_ready(name)));
    let mark = host.mark();

    proxy.hold("LIST", "/configmaps");
    cluster.restore(&snapshot, true);
    // Each is a whole reconcile, behind those of the restored parents.
    ["first", "second", "third"].into_iter().for_each(|name| drop(ns.deploy(bundle(name, service(name)))));
    proxy.release();
    ns.wait_field("configmap/moved", "/metadata/ownerReferences/0/name", "taker");
    ["bundle/giver", "bundle/taker"].into_iter().for_each(|name| drop(ns.wait_ready(name)));
    assert_eq!(host.deletes_since(mark), [""; 0]);
    assert_eq!(ns.uid("configmap/moved"), uid);
}
