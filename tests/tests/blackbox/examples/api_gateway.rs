//! `plugins/examples/api-gateway`.

use trimtab_tests::{objects::*, *};

const COMPONENTS: [&str; 3] = ["listener", "production", "worker"];

fn start() -> (Namespace, Host, Value) {
    super::start_with("api-gateway")
}

#[test]
fn the_sample_comes_up_with_autoscalers_of_one_to_five_replicas_at_85_percent() {
    let (ns, host, sample) = start();
    ns.deploy(sample);
    assert_eq!(ns.names("deployments"), ["shop-listener", "shop-production", "shop-worker"]);
    assert_eq!(ns.names("services"), ["shop-listener", "shop-production"]);
    assert_eq!(ns.names("hpa"), ["shop-listener", "shop-production"]);
    let expected = yaml(
        "
        scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: shop-production}
        minReplicas: 1
        maxReplicas: 5
        metrics:
          - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 85}}}
          - {type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 85}}}
        ",
    );
    assert_eq!(ns.field("hpa/shop-production", "/spec"), expected);
    host.assert_quiet_across_restart();
}

#[test]
fn every_switch_and_annotation_gives_each_component_its_autoscaler_or_none() {
    let (ns, host, sample) = start();
    // The annotation, the components that are switched on, and those that then have an autoscaler.
    let table: [(Option<&str>, &[&str], &[&str]); 10] = [
        (None, &[], &[]),
        (Some("true"), &[], &[]),
        (Some("false"), &[], &[]),
        (None, &COMPONENTS, &COMPONENTS),
        (Some("true"), &COMPONENTS, &["production"]),
        (Some("false"), &COMPONENTS, &COMPONENTS),
        (Some("true"), &["listener", "worker"], &[]),
        (None, &["listener"], &["listener"]),
        (None, &["production"], &["production"]),
        (None, &["worker"], &["worker"]),
    ];
    let mut before: &[&str] = &[];
    for (annotation, switched_on, expected) in table {
        let annotations = annotation.map_or(json!({}), |value| json!({"disable-async": value}));
        let gateway = COMPONENTS.iter().fold(sample.clone(), |gateway, component| {
            gateway.with(&format!("/spec/{component}/hpa"), switched_on.contains(component))
        });
        let mark = ns.cluster.mark();
        ns.deploy(gateway.with("/metadata/annotations", annotations));
        let names: Vec<String> = expected.iter().map(|component| format!("shop-{component}")).collect();
        eventually(&format!("{names:?} for {annotation:?} and {switched_on:?}"), || {
            let found = ns.names("hpa");
            (found == names).then_some(()).ok_or(format!("{found:?}"))
        });
        let changes = COMPONENTS.iter().filter(|it| before.contains(it) != expected.contains(it)).count();
        let writes = host.writes_to("horizontalpodautoscalers", mark);
        assert_eq!(writes.len(), changes, "{annotation:?} and {switched_on:?}: {writes:?}");
        before = expected;
    }
    host.assert_quiet_across_restart();
}

#[test]
fn the_count_is_the_autoscalers_or_else_the_parents_or_else_anyones_and_the_spec_is_never_written() {
    let (ns, host, sample) = start();
    let sample = sample.with("/spec/production", json!({}));
    ns.deploy(sample.clone());
    assert_eq!(ns.field("deployment/shop-production", "/spec/replicas"), 1);
    COMPONENTS.iter().for_each(|component| ns.scale(&format!("deployment/shop-{component}"), 4));
    ns.wait_field("deployment/shop-worker", "/spec/replicas", 2);
    host.assert_quiet_across_restart();
    let gateway = ns.get("apigateway/shop");
    assert_eq!(gateway["spec"], sample["spec"]);
    assert_eq!(gateway["metadata"]["generation"], 1);

    let sample = sample.with("/spec/image", "gateway:2");
    ns.deploy(sample.clone());
    let count = |component| ns.field(&format!("deployment/shop-{component}"), "/spec/replicas");
    assert_eq!(COMPONENTS.map(count), [4, 4, 2]);

    ns.apply(sample.annotated("disable-async", "true"));
    ns.wait_field("deployment/shop-listener", "/spec/replicas", 2);
}

#[test]
fn an_autoscaler_keeps_its_tuning_and_comes_back_when_it_is_deleted() {
    let (ns, host, sample) = start();
    ns.deploy(sample.clone());
    ns.set("hpa/shop-production", "/spec/maxReplicas", 20);
    ns.deploy(sample.with("/spec/image", "gateway:2"));
    host.assert_quiet_across_restart();
    assert_eq!(ns.field("hpa/shop-production", "/spec/maxReplicas"), 20);

    ns.delete("hpa/shop-production");
    ns.wait_field("hpa/shop-production", "/spec/maxReplicas", 5);
}
