//! Admission webhooks that change or refuse what the host writes.

use trimtab_tests::{objects::*, *};

const APP: &str = "bundle/app";
const LOGIN: &str = "secret/login";
const CONTAINER: &str = "/spec/template/spec/containers/0";

/// Without dry runs.
#[track_caller]
fn real_writes(host: &Host, resource: &str, mark: Mark) -> Vec<Request> {
    host.writes_to(resource, mark).into_iter().filter(|write| !write.uri.contains("dryRun")).collect()
}

/// Deploys an immutable child named `login`, whose field the cluster stores as another value than it is given.
fn assert_settles(ns: &Namespace, kind: &str, field: &str, [given, stored]: [&str; 2]) {
    let host = Host::new(ns).started();
    let (target, resource) = (format!("{kind}/login"), format!("{}s", kind.to_lowercase()));
    let [patch, delete] = ["patch", "delete"].map(|verb| format!("{verb} {resource}/login"));
    let child = object("v1", kind, "login").with("/immutable", true).with(field, given);
    let mark = host.mark();
    ns.deploy(bundle("app", child.clone()));
    host.assert_quiet_across_restart();
    assert_eq!(host.writes_to(&resource, mark), [&*patch]);
    assert_eq!(ns.field(&target, field), stored);

    let (uid, labelled) = (ns.uid(&target), child.with("/metadata/labels/team", "payments"));
    ns.deploy(bundle("app", labelled.clone()));
    host.assert_quiet_across_restart();
    assert_eq!((ns.uid(&target), ns.field(&target, "/metadata/labels/team")), (uid, "payments".into()));

    // A real change still needs a new one.
    let mark = host.mark();
    ns.deploy(bundle("app", labelled.with(field, "b3RoZXI=")));
    assert_eq!(real_writes(&host, &resource, mark), [&*delete, &*patch]);
}

#[test]
fn an_immutable_secret_that_a_webhook_fills_in_is_created_once() {
    const VALUES: [&str; 2] = ["dmF1bHQ6bG9naW4=", "Y29ycmVjdCBob3JzZQ=="];
    let ns = Cluster::shared().namespace();
    let _vault = Webhook::mutating(&ns, &["secrets"], |secret| {
        if secret["data"]["key"] == VALUES[0] {
            secret["data"]["key"] = VALUES[1].into();
        }
    });
    assert_settles(&ns, "Secret", "/data/key", VALUES);
}

#[test]
fn an_immutable_config_map_that_a_webhook_fills_in_is_created_once() {
    let ns = Cluster::shared().namespace();
    let _filler = Webhook::mutating(&ns, &["configmaps"], |map| {
        if map["data"]["key"] == "$REGION" {
            map["data"]["key"] = "north".into();
        }
    });
    assert_settles(&ns, "ConfigMap", "/data/key", ["$REGION", "north"]);
}

#[test]
fn an_immutable_secret_whose_base64_the_server_respells_is_created_once() {
    assert_settles(&Cluster::shared().namespace(), "Secret", "/data/key", ["YR==", "YQ=="]);
}

#[test]
fn an_immutable_config_map_whose_base64_the_server_respells_is_created_once() {
    assert_settles(&Cluster::shared().namespace(), "ConfigMap", "/binaryData/key", ["YR==", "YQ=="]);
}

#[test]
fn a_recreate_that_never_helps_is_slowed_and_reported_as_a_fight() {
    let (ns, host) = start();
    let retyping = Webhook::mutating(&ns, &["secrets"], |secret| secret["type"] = "test.trimtab.dev/theirs".into());
    let mark = host.mark();
    ns.apply(bundle("app", secret("login", "correct horse").with("/type", "test.trimtab.dev/ours")));
    let said = ns.wait_condition(APP, "Stalled", "True", "FieldConflict");
    assert!(said.contains("login"), "{said}");
    let mut deletes = host.requests_since(mark);
    deletes.retain(|request| request.verb == "delete" && !request.uri.contains("dryRun"));
    // Three, and on a slow machine one more after the first pause.
    assert!(deletes.len() <= 4, "{deletes:?}");
    ns.wait_exists(LOGIN);

    drop(retyping);
    ns.wait_ready(APP);
    assert_eq!(ns.field(LOGIN, "/type"), "test.trimtab.dev/ours");
}

/// Has a webhook `strip` something from a Deployment's container, with a wave behind it and a child to prune.
fn assert_stripped_counts_as_applied(strip: fn(&mut Value)) {
    let (ns, host) = start();
    let _stripper =
        Webhook::mutating(&ns, &["deployments"], move |web| strip(web.pointer_mut(CONTAINER).expect("a container")));
    let web = deployment("web", 1)
        .with(&format!("{CONTAINER}/env"), json!([{"name": "MODE", "value": "1"}, {"name": "DEBUG", "value": "1"}]))
        .with(&format!("{CONTAINER}/workingDir"), "/debug");
    let later = |name| config_map(name, "1").annotated("trimtab.dev/wave", "1");
    let mark = host.mark();
    ns.deploy(bundle("app", [web.clone(), later("first")]));
    ns.deploy(bundle("app", [web.clone(), later("second")]));
    host.assert_quiet_across_restart();
    assert_eq!(host.writes_to("deployments", mark), ["patch deployments/web"]);
    let expected = ["patch configmaps/first", "patch configmaps/second", "delete configmaps/first"];
    assert_eq!(host.writes_to("configmaps", mark), expected);
    let stored = ns.field("deployment/web", CONTAINER).to_string();
    assert!(!stored.contains("DEBUG") || !stored.contains("/debug"), "{stored}");

    // What the webhook lets through is still repaired.
    ns.kubectl(&["set", "image", "deployment/web", "main=app:edited"], "").success();
    ns.wait_field("deployment/web", &format!("{CONTAINER}/image"), "app:1");
}

#[test]
fn a_stripped_env_var_holds_up_neither_pruning_nor_waves() {
    assert_stripped_counts_as_applied(|container| {
        container["env"].as_array_mut().into_iter().for_each(|env| env.retain(|var| var["name"] != "DEBUG"));
    });
}

#[test]
fn a_stripped_list_holds_up_neither_pruning_nor_waves() {
    assert_stripped_counts_as_applied(|container| container["env"] = Value::Null);
}

#[test]
fn a_stripped_field_holds_up_neither_pruning_nor_waves() {
    assert_stripped_counts_as_applied(|container| container["workingDir"] = Value::Null);
}

#[test]
fn a_rename_that_a_webhook_denies_keeps_the_old_child_and_says_so() {
    let (ns, host) = start();
    ns.deploy(bundle("app", config_map("old", "1")));
    let freeze =
        Webhook::denying(&ns, &["configmaps"], |map| (map["metadata"]["name"] == "new").then(|| "frozen".into()));
    let mark = host.mark();
    ns.apply(bundle("app", config_map("new", "1")));
    let said = ns.wait_condition("bundle/app", "Ready", "False", &format!("pruning of ConfigMap {}/old", ns.name));
    assert!(said.contains("frozen"), "{said}");
    assert!(host.requests_since(mark).iter().all(|request| request.verb != "delete"));

    drop(freeze);
    ns.wait_ready(APP);
    assert_eq!(ns.find("configmap/old"), None);
}
