//! The tests that need root, a container runtime, a registry with logins or promtool.

use super::*;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

const HOST_PODS: &str = "pods?labelSelector=app.kubernetes.io/name=trimtab";

/// One test, since a run has one node.
#[test]
#[ignore = "needs root, containerd and a kubelet: ./dev test-system"]
fn on_a_real_node_the_chart_runs_pods_rolls_a_plugin_out_and_serves_rules_without_a_gap() {
    let node = RealNode::start();
    guide::follow(&guide::page("docs/guides/run-the-host.md"), &node.cluster);

    let (home, images) = (node.cluster.namespace_named("trimtab-system"), Registry::open(&node.cluster));
    home.set("namespace/trimtab-system", "/metadata/labels/pod-security.kubernetes.io~1enforce", "restricted");
    let env = format!("KUBECONFIG='{}'", node.cluster.kubeconfig.display());
    shell(repository(), &format!("{env} ./dev install {}", images.reference("trimtab"))).success();
    wait_for_both_replicas(&home);
    assert_eq!(node.files_in_cache(&home.list(HOST_PODS)[0], "compiled"), 0);
    assert_eq!(node.confinement(&home.list(HOST_PODS)[0]), (65532, true));

    run_a_web_server(&node.cluster.namespace());
    write_through_each_disruption(&home);

    let (ns, registry) = (node.cluster.namespace(), Registry::private(&node.cluster));
    // The rollout's Deployments have images that the node lacks.
    ns.apply(object("v1", "ResourceQuota", "no-pods").with("/spec/hard/pods", "0"));
    home.apply(registry.pull_secret("login", None));
    let login = json!({"namespace": home.name, "name": "login"});
    let source = |name: &str| json!({"oci": registry.reference(name), "ca": registry.ca, "pullSecret": login});
    safe_change::go_through_a_rollout(&ns, &registry, source);
}

/// Waits until two Pods are ready, and no other is left.
fn wait_for_both_replicas(home: &Namespace) {
    home.kubectl(&["rollout", "status", "deployment/trimtab", "--timeout=8m"], "").success();
    eventually("the old Pods to go", || {
        Some(home.names(HOST_PODS)).filter(|it| it.len() != 2).map_or(Ok(()), |it| Err(it.join(" ")))
    });
    home.kubectl(&["wait", "--for=condition=Ready", "pods", "--all", "--timeout=4m"], "").success();
}

fn run_a_web_server(ns: &Namespace) {
    let container = json!({
        "name": "web", "image": RealNode::BUSYBOX, "command": ["/busybox", "httpd", "-f", "-p", "8000", "-h", "/pages"],
        "volumeMounts": [{"name": "pages", "mountPath": "/pages"}],
        "readinessProbe": {"httpGet": {"path": "/key", "port": 8000}, "periodSeconds": 1},
    });
    let pod = json!({"containers": [container], "volumes": [{"name": "pages", "configMap": {"name": "pages"}}]});
    ns.deploy(bundle("site", [config_map("pages", "hello"), deployment("web", 1).with("/spec/template/spec", pod)]));
    let address = ns.list("pods")[0]["status"]["podIP"].as_str().unwrap().to_owned();
    let fetch = format!("/bin/busybox wget -Y off -q -O- http://{address}:8000/key");
    assert_eq!(shell(&std::env::temp_dir(), &fetch).success(), "hello");
    ns.delete("bundle/site");
    ns.wait_gone("deployment/web");
}

fn write_through_each_disruption(home: &Namespace) {
    let ns = home.cluster.namespace();
    let config = json!({
        "set": [{"path": "/metadata/labels/seen", "value": "'true'"}],
        "refuse": [{"when": "desired.metadata.name == 'bad'", "message": "not that name"}],
    });
    ns.deploy(plugin_with("names", cel("", "ConfigMap", config).with("/admission", json!({}))));
    let is_over = AtomicBool::new(false);
    let write = || {
        let create = |name| ns.send("POST", "configmap/?dryRun=All", &config_map(name, "1"));
        let mut rounds = 0;
        while rounds < 10_000 && !is_over.load(Ordering::Relaxed) {
            assert_eq!(create("good").unwrap()["metadata"]["labels"]["seen"], "true");
            let refusal = create("bad").unwrap_err();
            assert!(refusal.message.ends_with("not that name"), "{refusal:?}");
            // A steady pace, which leaves the new Pods some processor time.
            std::thread::sleep(Duration::from_millis(200));
            rounds += 1;
        }
        assert!(rounds > 10 && is_over.load(Ordering::Relaxed), "{rounds}");
    };
    let disrupt = || {
        home.kubectl(&["rollout", "restart", "deployment/trimtab"], "").success();
        wait_for_both_replicas(home);
        for pod in home.names(HOST_PODS) {
            let eviction = object("policy/v1", "Eviction", &pod);
            let path = format!("/api/v1/namespaces/{}/pods/{pod}/eviction", home.name);
            eventually("the budget", || home.cluster.api.send("POST", &path, &eviction).map_err(|it| it.message));
            home.wait_gone(&format!("pod/{pod}"));
            wait_for_both_replicas(home);
        }
        home.helm(&["upgrade", "trimtab", &chart_folder(), "--reuse-values", "--set=admission.port=9443"]).success();
        wait_for_both_replicas(home);
    };
    std::thread::scope(|scope| {
        (0..8).for_each(|_| _ = scope.spawn(write));
        let disrupted = scope.spawn(disrupt).join();
        is_over.store(true, Ordering::Relaxed);
        disrupted.unwrap();
    });
    ns.wait_condition("plugin/names", "AdmissionReady", "True", "");
    ns.delete("plugin/names");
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
