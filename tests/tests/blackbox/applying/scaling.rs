//! Counts beside an autoscaler.

use super::*;

const REPLICAS: &str = "/spec/replicas";

#[test]
fn the_count_of_a_custom_workload_is_its_autoscalers() {
    let (ns, host) = start();
    let scale = json!({"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"});
    ns.apply(crd("Herd", "Namespaced").with("/spec/versions/0/subresources/scale", scale));
    let herd = |image| custom("Herd", "web", json!({"size": 2, "image": image}));
    ns.deploy(bundle("app", herd("app:1")));
    ns.scale("herd/web", 5);
    ns.wait_field("herd/web", "/spec/size", 2);

    let target = json!({"apiVersion": "test.trimtab.dev/v1", "kind": "Herd", "name": "web"});
    let autoscaler = hpa("web").with("/spec/scaleTargetRef", target);
    ns.deploy(bundle("app", [herd("app:1"), autoscaler.clone()]));
    host.settle();
    ns.scale("herd/web", 6);
    ns.deploy(bundle("app", [herd("app:2"), autoscaler]));
    host.assert_quiet_across_restart();
    assert_eq!(ns.field("herd/web", "/spec"), json!({"size": 6, "image": "app:2"}));
}

#[test]
fn the_parents_zero_stops_an_autoscaled_workload_for_as_long_as_it_says_so() {
    let (ns, host) = start();
    ns.apply(hpa("web").with("/spec/minReplicas", 3));
    for (wanted, count) in [(json!(2), 2), (json!(0), 0), (json!(4), 4), (json!(0), 0), (Value::Null, 3)] {
        ns.deploy(bundle("app", deployment("web", 0).with(REPLICAS, wanted)));
        assert_eq!(ns.field(WEB, REPLICAS), count);
    }
    host.assert_quiet_across_restart();
}

#[test]
fn a_zero_that_is_not_the_parents_stays_through_a_change() {
    let (ns, host) = start();
    ns.apply(hpa("web"));
    ns.deploy(bundle("app", deployment("web", 2)));
    ns.scale(WEB, 0);
    ns.deploy(bundle("app", deployment("web", 2).with_image("app:2")));
    host.assert_quiet_across_restart();
    assert_eq!(ns.field(WEB, REPLICAS), 0);
}

#[test]
fn the_count_of_a_paused_scaled_object_stays() {
    let (ns, host) = start();
    let definition = crd("ScaledObject", "Namespaced").with("/metadata/name", "scaledobjects.keda.sh");
    ns.apply(definition.with("/spec/group", "keda.sh").with("/spec/versions/0/name", "v1alpha1"));
    let paused =
        object("keda.sh/v1alpha1", "ScaledObject", "web").annotated("autoscaling.keda.sh/paused-replicas", "5");
    ns.apply(paused.with("/spec/scaleTargetRef/name", "web"));
    ns.deploy(bundle("app", deployment("web", 2)));
    ns.scale(WEB, 5);
    host.assert_quiet_across_restart();
    assert_eq!(ns.field(WEB, REPLICAS), 5);

    ns.delete("scaledobject/web");
    ns.wait_field(WEB, REPLICAS, 2);
}
