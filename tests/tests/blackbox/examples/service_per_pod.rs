//! `plugins/examples/service-per-pod`.

use super::start_with;
use trimtab_tests::{objects::*, *};

const ANNOTATION: &str = "/metadata/annotations/examples.trimtab.dev~1service-per-pod";

#[test]
fn each_pod_of_an_annotated_stateful_set_has_a_service_for_as_long_as_both_hold() {
    let (ns, host, sample) = start_with("service-per-pod");
    ns.apply([sample, workload("StatefulSet", "plain")]);
    let (pod, service) = (ns.wait_exists("pod/broker-1"), ns.wait_exists("service/broker-1"));
    let label = "statefulset.kubernetes.io/pod-name";
    assert_eq!(service["spec"]["selector"], json!({label: pod["metadata"]["labels"][label]}));
    assert_eq!([0, 1].map(|index| &service["spec"]["ports"][index]["name"]), ["clients", "tcp-9093"]);

    ns.scale("statefulset/broker", 3);
    ns.wait_exists("service/broker-2");
    ns.scale("statefulset/broker", 1);
    for gone in ["service/broker-1", "service/broker-2"] {
        ns.wait_gone(gone);
    }
    assert_eq!(ns.names("services"), ["broker-0"]);
    host.assert_quiet_across_restart();

    ns.set("statefulset/broker", ANNOTATION, Value::Null);
    ns.wait_gone("service/broker-0");
}

#[test]
fn a_mistyped_annotation_is_reported_and_the_services_stay() {
    let (ns, _host, sample) = start_with("service-per-pod");
    ns.apply(sample);
    let uid = ns.wait_exists("service/broker-0")["metadata"]["uid"].take();
    ns.set("statefulset/broker", ANNOTATION, "Nodeport");
    ns.wait_event("statefulset/broker", "InvalidServiceType");
    assert_eq!(ns.uid("service/broker-0"), uid);
}
