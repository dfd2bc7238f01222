//! A claim may grow, is never recreated, and is deleted only on request.

use super::*;

const DATA: &str = "pvc/data";

#[test]
fn a_claim_grows_and_refuses_every_change_that_would_need_a_new_one() {
    let (ns, host) = start();
    let class = storage_class(&ns, "growing", "/allowVolumeExpansion", true);
    let data = |size| claim("data", &class, size).with("/spec/volumeName", "").annotated(RECREATE, "allow");
    let identity = || [ns.uid(DATA), ns.field(DATA, "/spec/volumeName")];
    ns.deploy(bundle("app", data("1Gi")));
    let before = identity();
    ns.deploy(bundle("app", data("2Gi")));
    ns.wait_field(DATA, "/status/capacity/storage", "2Gi");

    let mark = host.mark();
    for (changed, why) in [
        (data("1Gi"), "cannot shrink"),
        (data("2Gi").with("/spec/storageClassName", "other"), "spec.storageClassName"),
        (data("2Gi").with("/spec/accessModes/0", "ReadWriteMany"), "spec.accessModes"),
        (data("2Gi").with("/spec/volumeName", "other"), "spec.volumeName"),
    ] {
        let said = ns.deploy_stalled(bundle("app", changed));
        assert!(said.contains(why), "{said}");
    }
    assert_eq!(host.writes_to("persistentvolumeclaims", mark), [""; 0]);
    ns.deploy(bundle("app", data("2Gi").with("/spec/storageClassName", Value::Null)));
    assert_eq!(identity(), before);
    host.assert_quiet_across_restart();
}

#[test]
fn a_claim_outlives_its_parent_unless_it_asks_to_be_deleted() {
    let (ns, _host) = start();
    let scratch = claim("scratch", "", "1Gi").annotated("trimtab.dev/on-remove", "delete");
    let (data, found) = (claim("data", "", "1Gi"), claim("found", "", "1Gi"));
    ns.apply(found.clone());
    let found = found.annotated("trimtab.dev/adopt", "true").annotated("trimtab.dev/create-only", "true");
    ns.deploy(bundle("app", [data.clone(), found.clone(), claim("dropped", "", "1Gi"), scratch]));
    ns.deploy(bundle("app", [data, found]));
    ns.wait_gone("pvc/scratch");
    ns.delete(APP);
    ns.wait_gone(APP);
    assert_eq!(each(&ns, "pvc", "/metadata/name"), ["data", "dropped", "found"]);
    for field in ["/metadata/deletionTimestamp", "/metadata/ownerReferences"] {
        assert!(each(&ns, "pvc", field).iter().all(Value::is_null), "{field}");
    }
}

#[test]
fn an_unbound_claim_is_ready_only_while_it_waits_for_its_first_pod() {
    let (ns, _host) = start();
    // The stand-in provisions nothing for a claim that names a volume.
    let unbound = |name, class: &str| claim(name, class, "1Gi").with("/spec/volumeName", "absent");
    let lazy = storage_class(&ns, "lazy", "/volumeBindingMode", "WaitForFirstConsumer");
    let eager = storage_class(&ns, "eager", "/volumeBindingMode", "Immediate");
    ns.apply(bundle("eager", unbound("eager", &eager)));
    ns.wait_condition("bundle/eager", "Ready", "False", "ClaimPending");
    ns.deploy(bundle("app", unbound("data", &lazy)));
    ns.patch(DATA, json!({}).annotated("volume.kubernetes.io/selected-node", "stand-in"));
    ns.wait_condition(APP, "Ready", "False", "ClaimPending");
}
