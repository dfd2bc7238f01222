//! A StatefulSet is recreated around its Pods and claims.

use super::*;

const UID: &str = "/metadata/uid";

#[test]
fn a_grown_template_grows_the_claims_and_keeps_pods_and_count_though_the_host_is_killed() {
    let (ns, host, proxy) = start_proxied();
    let class = storage_class(&ns, "growing", "/allowVolumeExpansion", true);
    let parent = |size| bundle("app", stateful_set(1, &[claim("data", &class, size)]));
    ns.apply(hpa("db").with("/spec/scaleTargetRef/kind", "StatefulSet"));
    ns.deploy(parent("1Gi"));
    ns.scale(DB, 3);
    ns.wait_field(DB, "/status/availableReplicas", 3);
    eventually("the claims", || {
        (each(&ns, "pvc", "/status/phase") == ["Bound"; 3]).then_some(()).ok_or("unbound".into())
    });
    let survivors = || [each(&ns, "pods", UID), each(&ns, "pvc", UID)];
    let before = survivors();

    // A finalizer holds the old set until the host is dead.
    ns.set(DB, "/metadata/finalizers", json!(["example.com/pause"]));
    ns.apply(parent("2Gi"));
    ns.wait_until(DB, "to let its Pods go", |set| {
        set["metadata"]["deletionTimestamp"].is_string()
            && set["metadata"]["finalizers"] == json!(["example.com/pause"])
    });
    host.kill();
    ns.set(DB, "/metadata/finalizers", Value::Null);
    ns.wait_gone(DB);
    // The next one dies just before it can create the new set.
    proxy.hold("PATCH", "/statefulsets/db");
    host.spawn();
    proxy.wait_held();
    host.kill();
    proxy.release();
    host.start();

    ns.wait_field(DB, "/status/availableReplicas", 3);
    ns.wait_ready(APP);
    assert_eq!(ns.field(DB, &format!("/spec/volumeClaimTemplates/0{SIZE}")), "2Gi");
    assert_eq!(each(&ns, "pvc", SIZE), ["2Gi"; 3]);
    host.assert_quiet_across_restart();
    assert_eq!(survivors(), before);
}

#[test]
fn a_new_service_name_replaces_the_orphaned_pods_one_by_one() {
    let (ns, host) = start();
    let set = stateful_set(2, &[]).with_image("unready:1").with("/spec/podManagementPolicy", "Parallel");
    ns.apply(bundle("app", set.clone()));
    ns.wait_field(DB, "/status/replicas", 2);
    ns.release_pods();
    ns.wait_ready(APP);
    let mark = host.mark();

    ns.apply(bundle("app", set.with("/spec/serviceName", "renamed")));
    for (pod, so_far) in [("db-1", &["db-1"][..]), ("db-0", &["db-1", "db-0"])] {
        ns.wait_field(&format!("pod/{pod}"), "/spec/subdomain", "renamed");
        ns.wait_condition(APP, "Ready", "False", &format!("Pod {pod} is not ready"));
        assert_eq!(evicted(&host, mark), so_far);
        ns.release_pods();
    }
    ns.wait_ready(APP);
    host.assert_quiet_across_restart();
}

#[test]
fn an_added_claim_template_reaches_every_pod() {
    let (ns, host) = start();
    let (data, logs) = (claim("data", "", "1Gi"), claim("logs", "", "1Gi"));
    ns.deploy(bundle("app", stateful_set(3, std::slice::from_ref(&data))));
    let (before, mark) = (each(&ns, "pvc", UID), host.mark());
    ns.deploy(bundle("app", stateful_set(3, &[data, logs])));
    assert_eq!(evicted(&host, mark), ["db-0", "db-1", "db-2"]);
    assert!(each(&ns, "pods", "/spec/volumes").iter().all(|volumes| volumes.to_string().contains("logs-db-")));
    assert_eq!(each(&ns, "pvc", UID)[..3], before);
    host.assert_quiet_across_restart();
}

#[test]
fn claims_that_cannot_follow_their_template_refuse_before_anything_is_written() {
    let (ns, host) = start();
    let growing = storage_class(&ns, "growing", "/allowVolumeExpansion", true);
    let fixed = storage_class(&ns, "fixed", "/allowVolumeExpansion", false);
    let set = |data, logs| stateful_set(1, &[claim("data", &growing, data), claim("logs", &fixed, logs)]);
    ns.deploy(bundle("app", set("2Gi", "2Gi")));
    for name in ["pvc/data-db-0", "pvc/logs-db-0"] {
        ns.wait_field(name, "/status/phase", "Bound");
    }
    let mark = host.mark();
    for (changed, why) in [
        (set("1Gi", "2Gi"), "claim data-db-0 cannot shrink"),
        (set("3Gi", "3Gi"), "allowVolumeExpansion"),
        (set("3Gi", "2Gi").annotated(RECREATE, "refuse"), "RecreateRefused"),
        (set("2Gi", "2Gi").with("/spec/volumeClaimTemplates/0/spec/storageClassName", "other"), "RecreateRefused"),
    ] {
        let said = ns.deploy_stalled(bundle("app", changed));
        assert!(said.contains(why), "{said}");
    }
    host.assert_quiet_across_restart();
    let writes = host.writes_since(mark);
    assert!(writes.iter().all(|write| ["bundles", "events"].contains(&&*write.resource)), "{writes:?}");
}
