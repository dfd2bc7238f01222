//! The tests that need root, a container runtime, a registry with logins or promtool.

use super::*;

#[test]
#[ignore = "needs root, buildah, runc and docker-registry: ./dev test-system"]
fn the_image_runs_as_the_charts_pod_and_takes_a_plugin_through_a_rollout() {
    let home = chart::bare_home();
    let pod = chart::release(&home, "install", &[]);
    let mut container = Container::start(&home, &pod);
    assert_eq!(container.image["User"], "65532:65532");
    eventually("the container to listen", || {
        container.assert_running();
        std::net::TcpStream::connect(&container.address).map_err(|error| error.to_string())
    });
    wait_http(&container.address, "/readyz", 200);
    assert_eq!(container.confinement(), (65532, true));

    let ns = home.cluster.namespace();
    ns.deploy(bundle("first", [config_map("settings", "1"), service("front")]));
    assert_eq!(ns.field("configmap/settings", "/data/key"), "1");
    assert!(home.field("lease/trimtab", "/spec/holderIdentity").is_string());

    let registry = Registry::private(&home.cluster);
    home.apply(registry.pull_secret("login", None));
    let login = json!({"namespace": home.name, "name": "login"});
    let source = |name: &str| json!({"oci": registry.reference(name), "ca": registry.ca, "pullSecret": login});
    safe_change::go_through_a_rollout(&ns, &registry, source);
}

#[test]
#[ignore = "needs docker-registry: ./dev test-system"]
fn a_private_registry_needs_its_authority_and_the_right_pull_secret() {
    let ns = private_namespace();
    let (registry, host) = (Registry::private(&ns.cluster), with_nothing_pulled(Host::new(&ns)).started());
    let untrusting = policy_from(&registry.push("pinned-replicas", "policy:1"));
    ns.apply(untrusting.clone());
    ns.wait_condition(POLICY, "Ready", "False", "certificate");

    let anonymous = untrusting.with("/spec/source/ca", registry.ca.clone());
    ns.apply(anonymous.clone());
    ns.wait_condition(POLICY, "Ready", "False", "authorized");

    ns.apply(anonymous.with("/spec/source/pullSecret", json!({"namespace": ns.name, "name": "login"})));
    ns.wait_condition(POLICY, "Ready", "False", "login does not exist");
    ns.apply(registry.pull_secret("login", Some("tester:mistaken")));
    ns.wait_condition(POLICY, "Ready", "False", "authorized");
    ns.apply(registry.pull_secret("login", None));
    ns.wait_ready(POLICY);
    host.stop();
    assert!(!host.log().contains("mistaken") && !host.log().contains("open-sesame"));

    // A new replica pulls the pinned bytes with the same login.
    let _replica = with_nothing_pulled(Host::new(&ns)).started();
    ns.apply(bundle("app", deployment("web", 2)));
    ns.wait_field("deployment/web", REPLICAS, 3);
}

#[test]
#[ignore = "needs promtool: ./dev test-system"]
fn the_charts_alerts_fire_for_each_trouble_and_for_nothing_else() {
    let (folder, rendered) = (tempfile::tempdir().unwrap(), monitoring::monitored());
    std::fs::write(folder.path().join("alerts.yaml"), of_kind(&rendered, "PrometheusRule")["spec"].to_string())
        .unwrap();
    std::fs::copy(repository().join("tests/samples/alerts-test.yaml"), folder.path().join("test.yaml")).unwrap();
    shell(folder.path(), "promtool check rules alerts.yaml; promtool test rules test.yaml").success();
}
