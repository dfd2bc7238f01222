//! A controller's status, Events and gauges.

use super::*;

#[test]
fn a_status_is_stored_as_it_is_or_not_at_all() {
    let (ns, host) = stage();
    let data = json!({"dbname": "orders", "password": "swordfish", "other": "homestead"});
    ns.apply(object("v1", "Secret", "db").with("/stringData", data));
    let tell = |status: Value| ns.apply(object("v1", "ConfigMap", "told").with("/data", status));
    tell(json!({"primary": "orders-0", "memo": "orders-0", "site": "homestead", "message": "got swordfish"}));
    let spec = json!({"site": "homestead", "reads": [named("Secret", "db")], "statusFrom": named("ConfigMap", "told")});
    let status = ns.deploy(home(spec))["status"].take();
    assert_eq!(["primary", "site", "message"].map(|field| &status[field]), ["orders-0", "homestead", "got ***"]);

    tell(json!({"primary": "orders-1", "url": "db://admin:swordfish@orders-1"}));
    let said = ns.wait_condition(HOME, "Stalled", "True", "SecretInStatus");
    assert!(said.contains("status.url"), "{said}");
    assert_eq!((ns.field(HOME, "/status/primary"), ns.field(HOME, "/status/url")), ("orders-0".into(), Value::Null));
    assert!(!host.log().contains("swordfish"));
}

#[test]
fn a_condition_that_a_plan_no_longer_has_goes_and_another_programs_stays() {
    let (ns, host) = stage();
    let condition = |kind: &str| json!({"type": kind, "status": "True", "reason": "So", "message": ""});
    let with = |kinds: &[&str]| {
        home(json!({"status": {"conditions": Value::from_iter(kinds.iter().map(|it| condition(it)))}}))
    };
    let mut conditions = ns.deploy(with(&["Degraded", "BackedUp"]))["status"]["conditions"].take();
    conditions.as_array_mut().unwrap().push(condition("Theirs"));
    ns.set("estate/home/status", "/status/conditions", conditions);
    host.kill();
    ns.apply(with(&["BackedUp"]));
    host.start();
    let conditions = ns.wait_ready(HOME)["status"]["conditions"].take();
    let kinds = Vec::from_iter(conditions.as_array().unwrap().iter().map(|it| &it["type"]));
    assert_eq!(kinds, ["Ready", "Reconciling", "Stalled", "BackedUp", "Theirs"]);
    host.assert_quiet_across_restart();
}

#[test]
fn an_event_is_recorded_once_as_text_and_a_flood_is_cut_off() {
    let (ns, host) = stage();
    let own = || Vec::from_iter(ns.events(HOME).into_iter().filter(|event| event.contains("Noticed")));
    ns.deploy(home(json!({"events": ["one\nline"]})));
    host.assert_quiet_across_restart();
    assert_eq!(own(), ["Warning Noticed: one line"]);

    let numbered =
        |numbers: std::ops::Range<u32>| home(json!({"events": Value::from_iter(numbers.map(|it| it.to_string()))}));
    assert!(ns.deploy_stalled(numbered(0..11)).contains("limit of 10 Events"));
    (0..5).for_each(|tens| drop(ns.deploy(numbered(tens * 10..tens * 10 + 10))));
    assert_eq!(own().len(), 30);
}

#[test]
fn a_gauge_is_served_for_as_long_as_plans_have_it_and_within_its_limits() {
    let ns = Cluster::shared().namespace();
    let (host, address) = host_for(&ns, &json!({})).listening();
    host.start();
    let wait_for = |expected: &[&str]| {
        eventually("the gauges", || {
            let text = scrape(&address);
            let lines = Vec::from_iter(text.lines().filter(|line| line.starts_with("trimtab_custom_")));
            (lines == expected).then_some(()).ok_or(format!("{lines:?}"))
        });
    };
    let lag = json!({"name": "lag", "labels": {"pod": "a\"b"}, "value": 1.5});
    let served = format!(
        r#"trimtab_custom_lag{{plugin="caretaker",kind="Estate",namespace="{}",name="home",pod="a\"b"}} 1.5"#,
        ns.name
    );
    ns.deploy(home(json!({"gauges": [lag]})));
    wait_for(&[&served]);
    for (gauges, cause) in [
        (json!([lag.clone().with("/name", "Lag seconds")]), "lowercase letters"),
        (json!([lag.clone().with("/labels/namespace", "other")]), "namespace is taken"),
        (json!([lag.clone().with("/labels/pod", "x".repeat(64))]), "63 bytes"),
        (json!([lag.clone().with("/labels", json!({"a": "", "b": "", "c": "", "d": "", "e": ""}))]), "4 labels"),
        (json!([lag, lag]), "twice"),
        (json!(vec![&lag; 21]), "20 gauges"),
    ] {
        let said = ns.deploy_stalled(home(json!({"gauges": gauges})));
        assert!(said.contains(cause), "{said}");
    }
    wait_for(&[]);
    ns.deploy(home(json!({"gauges": [lag]})));
    wait_for(&[&served]);
    ns.delete(HOME);
    wait_for(&[]);
}

#[test]
fn a_status_that_the_api_server_refuses_stalls_the_parent_and_leaves_no_stale_ready() {
    let ns = Cluster::shared().namespace();
    let fields = json!({"spec": {"x-kubernetes-preserve-unknown-fields": true}, "status": {
        "type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"size": {"type": "integer"}},
    }});
    ns.apply(crd_with_status("Manor").with("/spec/versions/0/schema/openAPIV3Schema/properties", fields));
    ns.list("manors");
    let _host = host_for(&ns, &json!({"config": {"kind": "Manor"}})).started();
    let sized = |size: Value| custom("Manor", "home", json!({"status": {"size": size}}));
    ns.deploy(sized(1.into()));
    let said = ns.deploy_stalled(sized("large".into()));
    assert!(said.starts_with("StatusRejected") && said.contains("size"), "{said}");
    ns.wait_event("manor/home", "StatusRejected");
    assert_eq!(ns.deploy(sized(2.into()))["status"]["size"], 2);
}
