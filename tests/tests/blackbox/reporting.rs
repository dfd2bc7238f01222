//! What a person sees: conditions, Events and the log.

use base64::prelude::*;
use trimtab_tests::{objects::*, *};

fn true_conditions(parent: &Value) -> Vec<&str> {
    let conditions = parent["status"]["conditions"].as_array().unwrap();
    conditions.iter().filter(|it| it["status"] == "True").map(|it| it["type"].as_str().unwrap()).collect()
}

#[test]
fn a_parent_is_reconciling_and_names_the_child_until_that_is_ready() {
    let (ns, _host) = start();
    ns.apply(bundle("app", deployment("web", 1).with_image("unready")));
    ns.wait_condition("bundle/app", "Reconciling", "True", "web");
    ns.wait_field("deployment/web", "/status/replicas", 1);
    assert_eq!(true_conditions(&ns.get("bundle/app")), ["Reconciling"]);

    ns.release_pods();
    assert_eq!(true_conditions(&ns.wait_ready("bundle/app")), ["Ready"]);
}

#[test]
fn a_rollout_past_its_deadline_stalls_the_parent() {
    let (ns, _host) = start();
    let web = deployment("web", 1).with_image("unready").with("/spec/progressDeadlineSeconds", 1);
    let said = ns.deploy_stalled(bundle("app", web));
    assert!(said.contains("ProgressDeadlineExceeded") && said.contains("web"), "{said}");
}

#[test]
fn a_misspelt_field_stalls_with_a_warning_and_no_retries_while_siblings_proceed() {
    let (ns, host) = start();
    let said =
        ns.deploy_stalled(bundle("app", [deployment("web", 1).with("/spec/replicaz", 2), config_map("sibling", "1")]));
    assert!(said.contains("web") && said.contains("replicaz"), "{said}");
    assert_eq!(true_conditions(&ns.get("bundle/app")), ["Stalled"]);
    assert!(ns.wait_event("bundle/app", "replicaz").starts_with("Warning"));
    ns.wait_exists("configmap/sibling");
    host.assert_quiet();

    let mended = ns.deploy(bundle("app", [deployment("web", 1), config_map("sibling", "1")]));
    assert_eq!(true_conditions(&mended), ["Ready"]);
}

#[test]
fn pruning_a_child_leaves_an_event() {
    let (ns, _host) = start();
    ns.deploy(bundle("app", [config_map("kept", "1"), config_map("dropped", "1")]));
    ns.deploy(bundle("app", config_map("kept", "1")));
    assert!(ns.wait_event("bundle/app", "dropped").starts_with("Normal"));
}

#[test]
fn an_update_is_logged_with_what_changed() {
    let (ns, host) = start();
    let settings = |value| config_map("settings", value).with("/data/other", "unchanged-value");
    ns.deploy(bundle("app", settings("old-value")));
    ns.deploy(bundle("app", settings("new-value")));
    let entry = host.wait_log(&["settings", "old-value", "new-value"]);
    assert_eq!(entry["level"], "INFO");
    assert!(!entry.to_string().contains("unchanged-value"), "{entry}");
}

#[test]
fn a_secrets_values_reach_no_log_event_status_or_annotation() {
    let (ns, host) = start();
    let install = |manifest: Value| {
        ns.apply(trimtab_with_input(&["bundle", "app", "-f", "-"], manifest.to_string()).objects());
    };
    let database = |password| object("v1", "Secret", "database").with("/stringData/the-password", password);
    let values = ["first-hunter", "second-hunter", "edited-hunter", "refused-hunter"];
    for password in &values[..2] {
        install(database(*password));
        ns.wait_field("secret/database", "/data/the-password", BASE64_STANDARD.encode(password));
    }
    ns.set("secret/database", "/stringData/the-password", values[2]);
    ns.wait_field("secret/database", "/data/the-password", BASE64_STANDARD.encode(values[1]));
    // The API server quotes a value of the wrong type in its refusal.
    install(object("v1", "Secret", "database").with("/data/the-password", json!([values[3]])));
    ns.wait_condition("bundle/app", "Stalled", "True", "database");
    host.wait_log(&["database", "the-password"]);
    host.settle();

    let shown = json!([ns.get("bundle/app"), ns.list("events"), ns.field("secret/database", "/metadata")]);
    let shown = format!("{shown}\n{}", host.log());
    for value in values {
        assert!(!shown.contains(value) && !shown.contains(&BASE64_STANDARD.encode(value)), "{value} is in {shown}");
    }
}

#[test]
fn a_secrets_value_is_masked_where_a_refusal_quotes_it() {
    let (ns, host) = start();
    let _webhook = Webhook::denying(&ns, &["secrets"], |secret| {
        let value = BASE64_STANDARD.decode(secret["data"]["key"].as_str()?).ok()?;
        Some(format!("weak: {}", json!(String::from_utf8(value).ok()?)))
    });
    let chunked = |manifest: Value| trimtab_with_input(&["bundle", "app", "-f", "-"], manifest.to_string()).objects();
    ns.apply(chunked(secret("login", r#"it's "hunter" <2>"#)));
    ns.wait_condition("bundle/app", "Ready", "False", "weak: ");
    let source = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {password: !!float 1e99912345}}";
    ns.apply(object("v1", "Secret", "source").with("/stringData/manifests", source));
    ns.deploy_stalled(bundle_from("parsed", "source"));
    host.settle();
    let shown = format!("{}{}", json!([ns.list("bundles"), ns.list("events")]), host.log());
    assert!(!shown.contains("hunter") && !shown.contains("99912345"), "{shown}");
}

#[test]
fn a_name_cannot_turn_the_text_around() {
    let (ns, host) = start();
    let role = object("rbac.authorization.k8s.io/v1", "Role", "safe\u{202e}live");
    ns.deploy(as_admin(&ns, role.clone()));
    ns.deploy_stalled(bundle("rival", role.clone()));
    let explained = ns.trimtab(&["explain", "bundle/app", "-n", &ns.name]).success();
    let planned = trimtab_with_input(&["plan", "-f", "-"], as_admin(&ns, role).to_string()).success();
    let said = json!([ns.field("bundle/rival", "/status"), ns.events("bundle/rival")]).to_string();
    for text in [explained, planned, said, host.log()] {
        assert!(text.contains("safe") && !text.contains('\u{202e}'), "{text}");
    }
}
