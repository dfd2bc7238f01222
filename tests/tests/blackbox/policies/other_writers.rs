//! Fields that another controller writes.

use super::*;

#[test]
fn pull_secrets_added_to_a_service_account_stay_whatever_the_parent_lists() {
    const LIST: &str = "/imagePullSecrets";
    let (ns, host) = start();
    let secrets = |names: &[&str]| names.iter().map(|name| json!({"name": name})).collect::<Value>();
    let parent = |names: &[&str]| bundle("app", object("v1", "ServiceAccount", "web").with(LIST, secrets(names)));
    ns.deploy(parent(&[]));
    ns.set("sa/web", LIST, secrets(&["theirs"]));
    for (ours, all) in
        [(&[][..], &["theirs"][..]), (&["one"], &["theirs", "one"]), (&["two"], &["theirs", "two"]), (&[], &["theirs"])]
    {
        ns.deploy(parent(ours));
        host.settle();
        assert_eq!(ns.field("sa/web", LIST), secrets(all));
    }
    host.assert_quiet_across_restart();
}

#[test]
fn a_token_secret_keeps_its_token_even_under_an_exact_merge() {
    let (ns, host) = start_with(&[("secret", json!({"config": {"merge": "exact"}}))]);
    let token = object("v1", "Secret", "token")
        .with("/type", "kubernetes.io/service-account-token")
        .with("/data/token", "")
        .annotated("kubernetes.io/service-account.name", "web");
    ns.apply(object("v1", "ServiceAccount", "web"));
    ns.apply(bundle("app", token));
    ns.wait_condition(APP, "Ready", "False", "TokenPending");
    // This control plane has no token controller.
    let filled = json!({"token": "b3BlbnNlc2FtZQ==", "ca.crt": "Y2E=", "namespace": "bnM="});
    ns.set("secret/token", "/data", filled.clone());
    ns.wait_ready(APP);
    host.assert_quiet_across_restart();
    assert_eq!(ns.field("secret/token", "/data"), filled);
}

#[test]
fn an_aggregated_cluster_role_keeps_the_rules_that_kubernetes_gathers() {
    let (ns, host) = start();
    let (labels, name) = (json!({"part-of": ns.name}), format!("clusterrole/{}", ns.name));
    let part = ns.apply(role("ClusterRole", &format!("{}-part", ns.name)).with("/metadata/labels", labels.clone()));
    let whole = object(RBAC, "ClusterRole", &ns.name)
        .with("/aggregationRule/clusterRoleSelectors", json!([{"matchLabels": labels}]))
        .with("/rules", json!([]));
    ns.deploy(as_admin(&ns, whole));
    ns.wait_field(&name, "/rules", part["rules"].clone());
    host.assert_quiet_across_restart();
}

#[test]
fn an_injected_ca_bundle_stays() {
    let (ns, host) = start();
    // It has no rules, so the API server never calls it.
    let hook = json!({
        "name": "check.test.trimtab.dev", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"url": "https://127.0.0.1/", "caBundle": "Cg=="},
    });
    let hooks = object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", &ns.name);
    let hooks = hooks.with("/webhooks", json!([hook]));
    ns.deploy(as_admin(&ns, hooks.clone()));
    ns.set(&target_of(&hooks), "/webhooks", json!([hook.with("/clientConfig/caBundle", "Y2E=")]));
    ns.deploy(as_admin(&ns, hooks.clone().with("/webhooks/0/timeoutSeconds", 5)));
    host.assert_quiet_across_restart();
    let stored = ns.field(&target_of(&hooks), "/webhooks/0");
    assert!(stored["clientConfig"]["caBundle"] == "Y2E=" && stored["timeoutSeconds"] == 5, "{stored}");
}
