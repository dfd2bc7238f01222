//! `plugins/examples/office-hours`. The clock is the real one, so the tests move the hours instead.

use jiff::{SignedDuration, Timestamp, tz::Offset};
use trimtab_tests::{objects::*, *};

const WIKI: &str = "deployment/wiki";
const HOUR: i64 = 3600;

/// The local time at an offset in hours, this many seconds from now.
fn local(offset: i8, seconds: i64, format: &str) -> String {
    let time = Timestamp::now() + SignedDuration::from_secs(seconds);
    Offset::constant(offset).to_datetime(time).strftime(format).to_string()
}

/// Hours from and to so many seconds from now.
fn hours(opens: i64, closes: i64) -> Value {
    json!({"opens": local(0, opens, "%T"), "closes": local(0, closes, "%T")})
}

fn open() -> Value {
    hours(-HOUR, HOUR)
}

fn closed() -> Value {
    hours(HOUR, 2 * HOUR)
}

fn configure(host: &Host, config: Value) {
    host.until_idle(|| host.put_file("office-hours.yaml", json!({"config": config}).to_string()));
}

/// The sample Deployment of 3 replicas, installed by someone else.
fn start(config: Value) -> (Namespace, Host) {
    let ns = Cluster::shared().namespace();
    ns.apply(super::file_of("office-hours", "sample.yaml"));
    let host = Host::new(&ns).with_plugin("office-hours");
    configure(&host, config);
    (ns, host.started())
}

#[test]
fn a_labelled_deployment_goes_to_zero_in_one_write_and_comes_back_after_a_restart() {
    let (ns, host) = start(open());
    ns.apply(deployment("unlabelled", 2));
    let before = ns.get(WIKI);
    assert_eq!(before["spec"]["replicas"], 3);
    let mark = host.mark();

    configure(&host, closed());
    ns.wait_field(WIKI, "/spec/replicas", 0);
    host.assert_quiet_across_restart();
    let is_remembered = |version: &Value| version["metadata"]["annotations"].to_string().contains("memo");
    for version in ns.versions_since(&before) {
        assert_eq!(version["spec"]["replicas"] == 0, is_remembered(&version), "{version}");
    }

    host.kill();
    configure(&host, open());
    host.start();
    let after = ns.wait_field(WIKI, "/spec/replicas", 3);
    assert_eq!(after["spec"], before["spec"]);
    assert!(!is_remembered(&after), "{after}");
    host.assert_quiet_across_restart();
    let mut writes = host.writes_since(mark);
    // The Deployment's own controller writes its status meanwhile, which can cost a write a conflict.
    writes.retain(|write| write.code != Some(409));
    assert_eq!(writes, ["patch deployments/wiki"; 2]);
}

#[test]
fn beside_an_autoscaler_its_count_is_the_one_that_returns_and_it_is_free_by_day() {
    let (ns, host) = start(open());
    let autoscaler = ns.apply(hpa("wiki"));
    ns.scale(WIKI, 5);
    configure(&host, closed());
    ns.wait_field(WIKI, "/spec/replicas", 0);
    ns.scale(WIKI, 1);
    ns.wait_field(WIKI, "/spec/replicas", 0);

    configure(&host, open());
    ns.wait_field(WIKI, "/spec/replicas", 5);
    let mark = host.mark();
    ns.scale(WIKI, 2);
    host.assert_quiet_across_restart();
    host.assert_quiet_since(mark);
    assert_eq!(ns.get("hpa/wiki"), autoscaler);
}

#[test]
fn a_deployment_that_was_at_zero_before_closing_time_stays_there() {
    let (ns, host) = start(open());
    ns.scale(WIKI, 0);
    let mark = host.mark();
    configure(&host, closed());
    configure(&host, open());
    host.assert_quiet_since(mark);
}

#[test]
fn closing_time_needs_no_event_to_take_effect() {
    let (ns, host) = start(open());
    ns.wait_field(WIKI, "/status/availableReplicas", 3);
    configure(&host, hours(-HOUR, 4));
    ns.wait_field(WIKI, "/spec/replicas", 0);
}

#[test]
fn the_hours_and_the_days_are_those_at_the_offset() {
    let (ns, host) = start(closed());
    ns.wait_field(WIKI, "/spec/replicas", 0);
    // One reading of the clock, so that midnight cannot fall between the time and its day.
    let opening = local(-11, -HOUR, "%a %R");
    let (day, opens) = opening.split_once(' ').unwrap();
    let far_west = json!({"opens": opens, "closes": local(-11, HOUR, "%R"), "utcOffset": "-11:00"});
    configure(&host, far_west.clone().with("/days", json!([day])));
    ns.wait_field(WIKI, "/spec/replicas", 3);

    configure(&host, far_west.with("/days", json!([local(-11, 72 * HOUR, "%a")])));
    ns.wait_field(WIKI, "/spec/replicas", 0);
}

#[test]
fn the_sample_config_loads_and_a_time_that_is_none_is_refused_by_name() {
    let config = super::file_of("office-hours", "office-hours.yaml")["config"].take();
    let (_ns, host) = start(config.clone());
    host.wait_log(&["plugin loaded", "office-hours"]);
    host.put_file("office-hours.yaml", json!({"config": config.with("/closes", "25:00")}).to_string());
    host.wait_log(&["plugin refused", "office-hours", "closes"]);
}
