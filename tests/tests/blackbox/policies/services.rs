//! Services keep what the API server gave them, and are recreated only where it takes no update.

use super::*;

const WEB: &str = "service/web";

fn of_type(kind: &str) -> Value {
    service("web").with("/spec/type", kind)
}

#[test]
fn a_new_port_or_type_keeps_the_uid_the_address_and_the_node_port() {
    let (ns, host) = start();
    let given = || ["/metadata/uid", "/spec/clusterIP", "/spec/ports/0/nodePort"].map(|path| ns.field(WEB, path));
    let with_blanks = |kind| of_type(kind).with("/spec/clusterIP", "").with("/spec/ports/0/nodePort", 0);
    ns.deploy(bundle("app", with_blanks("NodePort")));
    let before = given();
    for kind in ["NodePort", "LoadBalancer"] {
        ns.deploy(bundle("app", with_blanks(kind).with("/spec/ports/0/port", 81)));
        assert!(ns.field(WEB, "/spec/ports/0/port") == 81 && ns.field(WEB, "/spec/type") == kind);
        assert_eq!(given(), before);
    }
    host.assert_quiet_across_restart();

    ns.deploy(bundle("app", service("web")));
    assert_eq!(given()[..2], before[..2]);
    ns.deploy(bundle("app", of_type("ExternalName").with("/spec/externalName", "web.example")));
    assert_eq!(ns.uid(WEB), before[0]);
}

#[test]
fn a_change_that_the_server_refuses_in_place_recreates_it() {
    let (ns, host) = start();
    // The server allocates from the top of its ranges, and leaves the bottom for explicit values.
    let address = |ip: &str| service("web").with("/spec/clusterIP", ip);
    let balanced = |class: &str, health_port: u32| {
        address("127.96.0.32")
            .with("/spec/type", "LoadBalancer")
            .with("/spec/ports/0/nodePort", 30031)
            .with("/spec/externalTrafficPolicy", "Local")
            .with("/spec/loadBalancerClass", class)
            .with("/spec/healthCheckNodePort", health_port)
    };
    ns.deploy(bundle("app", service("web")));
    let steps = [
        address("None"),
        service("web"),
        address("127.96.0.31"),
        balanced("example.com/a", 30032),
        balanced("example.com/b", 30032),
        balanced("example.com/b", 30033),
        balanced("", 30033).with("/spec/loadBalancerClass", Value::Null),
    ];
    for step in steps {
        let earlier = ns.uid(WEB);
        ns.deploy(bundle("app", step.clone()));
        assert_ne!(ns.uid(WEB), earlier, "{step}");
        for path in
            ["/spec/clusterIP", "/spec/loadBalancerClass", "/spec/healthCheckNodePort", "/spec/ports/0/nodePort"]
        {
            assert!(step.pointer(path).is_none_or(|wanted| *wanted == ns.field(WEB, path)), "{path} of {step}");
        }
    }
    host.assert_quiet_across_restart();
}

#[test]
fn a_recreate_waits_for_others_finalizers_with_no_write_and_then_creates_once() {
    let (ns, host) = start();
    ns.deploy(bundle("app", service("web")));
    ns.set(WEB, "/metadata/finalizers", json!(["example.com/cleanup"]));
    let mark = host.mark();
    ns.apply(bundle("app", service("web").with("/spec/clusterIP", "None")));
    ns.wait_condition(APP, "Ready", "False", "Terminating");
    host.assert_quiet_across_restart();
    assert_eq!(ns.field(WEB, "/metadata/finalizers"), json!(["example.com/cleanup"]));

    ns.set(WEB, "/metadata/finalizers", Value::Null);
    ns.wait_field(WEB, "/spec/clusterIP", "None");
    let mut writes = host.writes_to("services", mark);
    writes.retain(|write| !write.uri.contains("dryRun"));
    assert_eq!(writes, ["delete services/web", "patch services/web"]);
}

#[test]
fn a_load_balancers_address_is_waited_for_on_request() {
    let (ns, _host) = start_with(&[("service", json!({"config": {"waitForLoadBalancer": true}}))]);
    ns.apply(bundle("app", of_type("LoadBalancer")));
    ns.wait_condition(APP, "Ready", "False", "AddressPending");
    ns.set("service/web/status", "/status/loadBalancer/ingress", json!([{"hostname": "web.example"}]));
    ns.wait_ready(APP);
}
