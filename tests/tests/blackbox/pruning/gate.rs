//! Nothing is pruned until every wanted child is known to be applied, and the parent says what it waits for.

use super::*;

const WEB: &str = "deployment/web";

#[test]
fn a_misspelt_kind_does_not_delete_the_running_deployment_and_is_named_as_a_near_miss() {
    let (ns, host) = start();
    ns.deploy(bundle("app", deployment("web", 1)));
    let (uid, mark) = (ns.uid(WEB), host.mark());
    for (api_version, kind) in [
        ("apps/v1", "Deploymnet"),
        ("apps/v1", "deployment"),
        ("apps/v1", "Deployments"),
        ("apps/v1", "deploy"),
        ("app/v1", "Deployment"),
        ("v1", "Deployment"),
        ("extensions/v1beta1", "Deployment"),
    ] {
        ns.apply(bundle("app", deployment("web", 1).with("/apiVersion", api_version).with("/kind", kind)));
        ns.wait_condition(APP, "Ready", "False", "");
        assert_eq!(host.writes_to("deployments", mark), [""; 0], "{api_version} {kind}");
        let said = wait_pruning_waits(&ns, APP, "Deployment", "web");
        assert!(said.starts_with("KindNotInstalled") && said.contains("did you mean Deployment (apps/v1)?"), "{said}");
    }
    host.assert_quiet_across_restart();

    ns.deploy(bundle("app", deployment("web", 1)));
    assert_eq!(ns.uid(WEB), uid);
    assert_eq!(host.writes_to("deployments", mark), [""; 0]);
}

#[test]
fn a_misspelt_version_prunes_nothing() {
    let (ns, host) = start();
    ns.deploy(bundle("app", [deployment("web", 1), config_map("dropped", "1")]));
    let mark = host.mark();
    let said = ns.deploy_stalled(bundle("app", deployment("web", 1).with("/apiVersion", "apps/v2")));
    assert!(said.starts_with("VersionNotServed"), "{said}");
    wait_pruning_waits(&ns, APP, "ConfigMap", "dropped");
    assert_eq!([host.writes_to("deployments", mark), host.writes_to("configmaps", mark)].concat(), [""; 0]);
}

#[test]
fn a_plan_names_the_near_miss_and_shows_no_deletion() {
    let (ns, _host) = start();
    ns.deploy(bundle("app", deployment("web", 1)));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bundle("app", deployment("web", 1).with("/kind", "Deploymnet")).to_string()).unwrap();
    let plan = ns.trimtab(&["plan", "--cluster", "-n", &ns.name, "-f", file.path().to_str().unwrap()]);
    assert!(plan.stdout.contains("did you mean Deployment (apps/v1)?") && !plan.stdout.contains("DELETE"), "{plan:?}");
}

#[test]
fn a_deployment_stays_until_the_kind_that_replaces_it_is_installed() {
    let (ns, host) = start();
    ns.deploy(bundle("app", deployment("web", 1)));
    let mark = host.mark();
    ns.apply(bundle("app", custom("Successor", "next", json!({}))));
    let said = wait_pruning_waits(&ns, APP, "Deployment", "web");
    assert!(said.contains("Successor") && !said.contains("did you mean"), "{said}");
    host.assert_quiet_across_restart();
    assert_eq!(host.writes_to("deployments", mark), [""; 0]);

    ns.apply(crd("Successor", "Namespaced"));
    ns.wait_gone(WEB);
    let mut writes = host.writes_since(mark);
    writes.retain(|write| ["successors", "deployments"].contains(&&*write.resource));
    assert_eq!(writes, ["patch successors/next", "delete deployments/web"]);
}

#[test]
fn a_deployment_stays_while_the_policy_of_its_replacement_waits() {
    let (ns, host) = start_puppet(json!({}));
    ns.deploy(bundle("app", deployment("web", 1)));
    let mark = host.mark();
    ns.apply(bundle("app", custom("Chore", "next", json!({"waitsFor": "signal"}))));
    ns.wait_condition(APP, "Ready", "False", "NoSignal");
    host.assert_quiet_across_restart();
    assert_eq!(host.writes_to("deployments", mark), [""; 0]);
    let said = wait_pruning_waits(&ns, APP, "Deployment", "web");
    assert!(said.contains("Chore"), "{said}");

    ns.apply(config_map("signal", "1"));
    ns.wait_gone(WEB);
    ns.get("chore/next");
}

#[test]
fn a_dropped_child_that_a_finalizer_holds_is_named_also_beside_many_unready_siblings() {
    let (ns, _host) = start();
    let slow = || (0..4).map(|index| deployment(&format!("slow-{index}"), 1).with_image("unready"));
    let held = config_map("held", "1").with("/metadata/finalizers", json!(["test.trimtab.dev/hold"]));
    ns.apply(bundle("app", slow().chain([held]).collect::<Vec<_>>()));
    ns.wait_exists("configmap/held");
    ns.apply(bundle("app", slow().collect::<Vec<_>>()));
    ns.wait_condition(APP, "Ready", "False", &format!("ConfigMap {}/held", ns.name));
    ns.wait_until("configmap/held", "to terminate", |held| held["metadata"]["deletionTimestamp"].is_string());
}
