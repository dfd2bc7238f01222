//! Children that stay as they are, and children whose health does not count.

use super::*;

const HEALTH: &str = "trimtab.dev/health";

#[test]
fn a_failed_job_that_is_kept_as_history_neither_stalls_its_parent_nor_follows_the_template() {
    let (ns, host) = stage();
    let run = |name, image| job(name, image).annotated(HEALTH, "ignore");
    ns.deploy(home(json!({"children": [run("monday", "failing:1")]})));
    let failed = ns.wait_until("job/monday", "to fail", |job| job["status"].to_string().contains(r#""type":"Failed""#));
    let keep = json!([named("Job", "monday")]);
    ns.deploy(home(json!({"children": [run("tuesday", "app:2")], "keep": keep})));
    host.assert_quiet_across_restart();
    ns.wait_ready(HOME);
    assert_eq!(
        [ns.uid("job/monday"), ns.field("job/monday", "/spec")],
        [&failed["metadata"]["uid"], &failed["spec"]].map(Value::clone)
    );

    ns.delete("job/monday");
    ns.wait_gone("job/monday");
    host.assert_quiet_across_restart();
    assert_eq!(ns.names("jobs"), ["tuesday"]);
    ns.deploy(home(json!({})));
    ns.wait_gone("job/tuesday");
}

#[test]
fn a_kept_childs_health_counts_and_a_slip_in_its_name_prunes_nothing() {
    let (ns, _host) = stage();
    ns.deploy_stalled(home(json!({"children": [job("monday", "failing:1")]})));
    let said = ns.deploy_stalled(home(json!({"keep": [named("Job", "monday")]})));
    assert!(said.contains("monday"), "{said}");
    let said = ns.deploy_stalled(home(json!({"keep": [named("Job", "munday")]})));
    assert!(said.contains("munday, which is not its child"), "{said}");
    assert_eq!(ns.names("jobs"), ["monday"]);
}

#[test]
fn an_ignored_child_opens_the_next_wave_but_only_by_its_parents_word_and_only_once_it_is_applied() {
    let (ns, host) = start();
    let app = |web: Value| bundle("app", [web, config_map("later", "1").annotated("trimtab.dev/wave", "1")]);
    let web = deployment("web", 1).with_image("unready:1");
    ns.apply(app(web.clone()));
    ns.wait_exists("deployment/web");
    ns.patch("deployment/web", json!({}).annotated(HEALTH, "ignore"));
    host.settle();
    assert_eq!(ns.find("configmap/later"), None);

    let said = ns.deploy_stalled(app(web.clone().annotated(HEALTH, "ignored")));
    assert!(said.contains("must be ignore or count"), "{said}");
    ns.deploy_stalled(app(web.clone().annotated(HEALTH, "ignore").with("/spec/replicas", -1)));
    ns.deploy(app(web.annotated(HEALTH, "ignore")));
    ns.get("configmap/later");
}
