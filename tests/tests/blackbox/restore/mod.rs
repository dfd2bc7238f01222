//! Parents and children that come back: from a backup, from a snapshot of etcd, or from the same file.

mod etcd;
mod velero;

use trimtab_tests::{objects::*, *};

const APP: &str = "bundle/app";
const SETTINGS: &str = "configmap/settings";

fn kept(child: Value) -> Value {
    child.annotated("trimtab.dev/on-remove", "keep")
}

#[test]
fn a_bundle_that_is_deleted_and_applied_again_takes_back_what_it_kept() {
    let (ns, host) = start();
    let claim = object("v1", "PersistentVolumeClaim", "data")
        .with("/spec", json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}));
    let app = |settings| bundle("app", [kept(settings), claim.clone()]);
    let file = app(config_map("settings", "1").with("/data/extra", "1"));
    let uids = || [ns.uid(SETTINGS), ns.uid("pvc/data")];
    ns.deploy(file.clone());
    let before = uids();
    ns.delete(APP);
    ns.wait_gone(APP);
    let said = ns.deploy_stalled(bundle("stranger", config_map("settings", "2")));
    assert!(said.starts_with("AlreadyExists"), "{said}");
    ns.delete("bundle/stranger");

    ns.deploy(file);
    host.assert_quiet_across_restart();
    ns.deploy(app(config_map("settings", "2")));
    assert_eq!((uids(), ns.field(SETTINGS, "/data")), (before, json!({"key": "2"})));
}

#[test]
fn a_bundle_that_is_deleted_without_its_children_and_applied_again_takes_them_back() {
    let (ns, host) = start();
    let file = bundle("app", [config_map("settings", "1"), deployment("web", 1)]);
    let running = || (ns.uid(SETTINGS), ns.uid("deployment/web"), ns.names("pods"));
    ns.deploy(file.clone());
    let before = running();
    ns.delete("bundle/app?propagationPolicy=Orphan");
    ns.wait_gone(APP);

    let app = ns.deploy(file);
    host.assert_quiet_across_restart();
    assert_eq!(running(), before);
    assert_eq!(ns.field(SETTINGS, "/metadata/ownerReferences/0/uid"), app["metadata"]["uid"]);
}
