//! Probes, metrics and logs.

use super::*;

#[test]
fn a_host_is_healthy_at_once_and_ready_when_it_has_listed_its_parents() {
    let ns = Cluster::shared().namespace();
    let (mut host, address) = Host::new(&ns).listening();
    let proxy = Proxy::before(&mut host);
    proxy.hold("GET", "/bundles");
    host.spawn();
    proxy.wait_held();
    wait_http(&address, "/healthz", 200);
    wait_http(&address, "/readyz", 503);
    proxy.release();
    wait_http(&address, "/readyz", 200);
}

#[test]
fn the_backlog_stays_in_the_queue_while_plugins_wait_for_a_read() {
    const WORKERS: usize = 48;
    let ns = Cluster::shared().namespace();
    let from_secret = json!({"resourcesFrom": [{"secretName": "manifests"}]});
    for index in 0..WORKERS + 5 {
        ns.apply(object("trimtab.dev/v1alpha1", "Bundle", &format!("app-{index}")).with("/spec", from_secret.clone()));
    }
    let (mut host, address) = Host::new(&ns).listening();
    let proxy = Proxy::before(&mut host);
    proxy.hold("GET", "/secrets");
    host.spawn();
    proxy.wait_held();
    let depth = r#"trimtab_queue_depth{plugin="bundle",kind="Bundle"}"#;
    wait_metric(&address, depth, |value| value == 5.0);
    proxy.release();
    wait_metric(&address, depth, |value| value == 0.0);
}

#[test]
fn metrics_and_json_logs_tell_what_the_host_did() {
    let ns = Cluster::shared().namespace();
    let (host, address) = Host::new(&ns).with_plugin("brittle").listening();
    host.start();
    let kept = config_map("settings", "1").with("/metadata/finalizers", json!(["test.trimtab.dev/keep"]));
    ns.deploy(bundle("app", kept).with("/spec/deletionDeadline", "1h"));
    let is = |expected: f64| move |value| value == expected;
    wait_metric(&address, r#"trimtab_writes_total{kind="ConfigMap",action="create",result="ok"}"#, is(1.0));
    wait_metric(&address, r#"trimtab_queue_depth{plugin="bundle",kind="Bundle"}"#, is(0.0));

    ns.deploy_stalled(bundle("broken", deployment("odd", 1)));
    for series in [
        r#"trimtab_plugin_calls_total{plugin="bundle",role="controller"}"#,
        r#"trimtab_plugin_call_duration_seconds_sum{plugin="configmap"}"#,
        r#"trimtab_plugin_failures_total{plugin="brittle",cause="PluginTrapped"}"#,
        r#"trimtab_decisions_total{kind="ConfigMap",decision="apply"}"#,
        r#"trimtab_watch_age_seconds{kind="Bundle"}"#,
    ] {
        wait_metric(&address, series, |value| value > 0.0);
    }

    let blocked = r#"trimtab_blocked_deletions{plugin="bundle",kind="Bundle"}"#;
    ns.delete("bundle/app");
    wait_metric(&address, blocked, is(1.0));
    ns.set("configmap/settings", "/metadata/finalizers", Value::Null);
    wait_metric(&address, blocked, is(0.0));

    assert_eq!(host.wait_log(&["wrote", "settings", "create"])["plugin"], "configmap");
    host.stop();
    for line in host.log().lines() {
        let entry: Value = serde_json::from_str(line).expect(line);
        assert!(["timestamp", "level", "message"].iter().all(|field| entry[field].is_string()), "{line}");
    }
}

#[test]
fn chunks_are_not_counted_as_children() {
    let ns = Cluster::shared().namespace();
    let (host, address) = Host::new(&ns).listening();
    host.start();
    let board = config_map("board", &"x".repeat(210_000)).to_string();
    ns.deploy(trimtab_with_input(&["bundle", "app", "-f", "-"], board).objects());
    wait_metric(&address, r#"trimtab_writes_total{kind="ConfigMap",action="create",result="ok"}"#, |value| {
        value == 1.0
    });
    let scrape = wait_http(&address, "/metrics", 200);
    let mut counts =
        scrape.lines().filter(|it| it.starts_with("trimtab_writes") || it.starts_with("trimtab_decisions"));
    assert_eq!(counts.find(|line| line.contains("Secret")), None);
}
