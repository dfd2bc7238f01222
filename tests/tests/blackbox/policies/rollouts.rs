//! Rollouts go in order, and stop where a Pod does not get ready.

use super::*;

fn on_delete(replicas: u32, image: &str) -> Value {
    stateful_set(replicas, &[]).with("/spec/updateStrategy/type", "OnDelete").with_image(image)
}

#[test]
fn each_wave_starts_only_when_the_one_before_is_rolled_out_across_conflicts_and_restarts() {
    let (ns, host, proxy) = start_proxied();
    let children = [stateful_set(1, &[]), workload("DaemonSet", "agent"), deployment("web", 1)];
    let parent = |image| {
        let in_wave = |(wave, child): (usize, &Value)| {
            child.clone().with_image(image).annotated("trimtab.dev/wave", &wave.to_string())
        };
        bundle("app", children.iter().enumerate().map(in_wave).collect::<Vec<_>>())
    };
    ns.deploy(parent("app:1"));

    proxy.hold("PATCH", "/statefulsets/db");
    ns.apply(parent("unready:2"));
    proxy.wait_held();
    ns.set(DB, "/metadata/labels/conflict", "1");
    proxy.release();
    for (wave, child) in children.iter().enumerate() {
        let pods = format!("pods?labelSelector=app={}", child["metadata"]["name"].as_str().unwrap());
        eventually("its new Pod", || {
            let images = each(&ns, &pods, "/spec/containers/0/image");
            images.contains(&json!("unready:2")).then_some(()).ok_or(format!("{images:?}"))
        });
        host.restart();
        host.settle();
        for later in &children[wave + 1..] {
            assert_eq!(ns.field(&target_of(later), IMAGE), "app:1", "{}", target_of(later));
        }
        ns.release_pods();
    }
    ns.wait_ready(APP);
    host.assert_quiet_across_restart();
}

#[test]
fn stale_pods_are_evicted_a_batch_at_a_time_and_each_batch_is_ready_before_the_next() {
    let (ns, host) = start();
    let parent = |image| {
        let set = on_delete(3, image).with("/spec/podManagementPolicy", "Parallel");
        bundle("app", set.annotated("trimtab.dev/max-unavailable", "2"))
    };
    ns.deploy(parent("app:1"));
    let mark = host.mark();
    ns.apply(parent("unready:2"));
    for (batch, so_far) in [(&["db-2", "db-1"][..], 2), (&["db-0"], 3)] {
        for pod in batch {
            ns.wait_field(&format!("pod/{pod}"), "/spec/containers/0/image", "unready:2");
        }
        assert_eq!(evicted(&host, mark), ["db-2", "db-1", "db-0"][..so_far]);
        ns.release_pods();
    }
    ns.wait_ready(APP);
    host.assert_quiet_across_restart();
}

#[test]
fn a_pod_that_never_gets_ready_stops_the_rollout_until_the_parent_is_mended() {
    let (ns, host) = start();
    ns.deploy(bundle("app", on_delete(3, "app:1")));
    let mark = host.mark();
    ns.apply(bundle("app", on_delete(3, "unready:2")));
    ns.wait_condition(APP, "Ready", "False", "Pod db-2 is not ready");
    host.assert_quiet_across_restart();
    assert_eq!(evicted(&host, mark), ["db-2"]);

    ns.deploy(bundle("app", on_delete(3, "app:3")));
    assert_eq!(each(&ns, "pods", "/spec/containers/0/image"), ["app:3"; 3]);
    assert_eq!(evicted(&host, mark), ["db-2", "db-2", "db-1", "db-0"]);
}

#[test]
fn a_disruption_budget_is_waited_out_and_does_not_hold_back_a_newer_template() {
    let (ns, host) = start();
    ns.deploy(bundle("app", on_delete(2, "app:1")));
    let budget = json!({"minAvailable": 2, "selector": {"matchLabels": {"app": "db"}}});
    ns.apply(object("policy/v1", "PodDisruptionBudget", "db").with("/spec", budget));
    ns.wait_field("pdb/db", "/status/currentHealthy", 2);
    let mark = host.mark();
    ns.apply(bundle("app", on_delete(2, "app:2")));
    ns.wait_condition(APP, "Reconciling", "True", "DisruptionBudget");
    ns.apply(bundle("app", on_delete(2, "app:3")));
    ns.wait_field(DB, IMAGE, "app:3");

    ns.set("pdb/db", "/spec/minAvailable", 1);
    ns.wait_ready(APP);
    assert_eq!(evicted(&host, mark), ["db-1", "db-0"]);
    host.assert_quiet_across_restart();
}

#[test]
fn a_batch_of_none_leaves_stale_pods_to_a_person() {
    let (ns, host) = start_with(&[("statefulset", json!({"config": {"maxUnavailable": 0}}))]);
    ns.deploy(bundle("app", on_delete(1, "app:1")));
    ns.deploy(bundle("app", on_delete(1, "app:2")));
    host.assert_quiet_across_restart();
    assert_eq!(each(&ns, "pods", "/spec/containers/0/image"), ["app:1"]);
}

#[test]
fn a_deployment_past_its_deadline_stops_the_next_wave_and_the_parent_says_why() {
    let (ns, host) = start();
    let web = deployment("web", 1).with_image("unready:1").with("/spec/progressDeadlineSeconds", 1);
    ns.apply(bundle("app", [web, config_map("later", "1").annotated("trimtab.dev/wave", "1")]));
    // On a busy machine the deadline passes before the Pod comes, which counts as progress and starts it again.
    ns.wait_until("deployment/web", "to be past its deadline with its Pod", |web| {
        web["status"]["updatedReplicas"] == 1 && web["status"].to_string().contains("ProgressDeadlineExceeded")
    });
    let said = ns.wait_condition(APP, "Stalled", "True", "");
    assert!(said.starts_with("ProgressDeadlineExceeded") && said.contains("web"), "{said}");
    host.assert_quiet_across_restart();
    assert_eq!(ns.find("configmap/later"), None);
}
