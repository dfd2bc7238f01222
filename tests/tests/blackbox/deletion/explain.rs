//! `trimtab explain`.

use super::outside::Mood;
use super::*;

fn explain(ns: &Namespace, target: &str) -> String {
    ns.trimtab(&["explain", target, "-n", &ns.name]).success()
}

fn explain_as_json(ns: &Namespace, target: &str) -> Value {
    serde_json::from_str(&ns.trimtab(&["explain", target, "-n", &ns.name, "-o", "json"]).success()).unwrap()
}

#[test]
fn the_tree_has_each_child_with_its_health_and_colour_only_on_request() {
    let (ns, _host) = start();
    let web = deployment("web", 1).with_image("unready").annotated("trimtab.dev/wave", "1");
    ns.apply(bundle("app", [bundle("inner", config_map("settings", "1")), web, in_wave("last", 2)]));
    ns.wait_condition(APP, "Ready", "False", "web");
    ns.wait_exists("deployment/web");

    let text = explain(&ns, APP).replace(&format!("{}/", ns.name), "");
    let starts = [
        "Bundle app  Progressing",
        "├─ Bundle inner  Ready",
        "│  └─ ConfigMap settings  Ready",
        "├─ Deployment web  Progressing",
        "└─ ConfigMap last  Missing  (wave 2)",
    ];
    assert_eq!(text.lines().count(), starts.len(), "{text}");
    assert!(text.lines().zip(starts).all(|(line, start)| line.starts_with(start)), "{text}");
    let coloured = ns.trimtab_with_env(&["explain", APP, "-n", &ns.name], &[("CLICOLOR_FORCE", "1")]).success();
    assert!(coloured.contains("\x1b[32mReady") && !text.contains('\x1b'), "{coloured}");

    let tree = explain_as_json(&ns, APP);
    let children = tree["children"].as_array().unwrap().iter();
    let found: Vec<_> = children.map(|child| json!([child["name"], child["health"], child["wave"]])).collect();
    assert_eq!(json!(found), json!([["inner", "Ready", 0], ["web", "Progressing", 1], ["last", "Missing", 2]]));
    assert!(explain(&ns, "deploy/web").contains(&format!("(child of Bundle {}/app)", ns.name)));
}

#[test]
fn a_stuck_deletion_shows_who_holds_it_what_remains_and_since_when() {
    let (ns, host, outside) = private_link();
    host.start();
    ns.deploy(endpoint("api"));
    set_finalizers(&ns, CONTROL_PLANE, &["hold.trimtab.dev/private-link", THEIRS]);
    outside.turn(Mood::Answering("security-groups", 409));
    ns.delete(CONTROL_PLANE);
    ns.wait_condition("endpoint/api", "Ready", "False", "StillInUse");
    host.kill();

    let since = ns.field(CONTROL_PLANE, "/metadata/deletionTimestamp");
    let text = explain(&ns, CONTROL_PLANE);
    for part in [
        &format!("Terminating since {}", since.as_str().unwrap()),
        "hold.trimtab.dev/private-link (plugin private-link)",
        "test.trimtab.dev/theirs (not Trimtab's)",
        &format!("held by Endpoint {}/api", ns.name),
        "is still in use",
    ] {
        assert!(text.contains(part), "{part} is not in\n{text}");
    }
    let tree = explain_as_json(&ns, CONTROL_PLANE);
    assert_eq!((&tree["deletingSince"], &tree["heldBy"][0]["name"]), (&since, &json!("api")));
    let text = explain(&ns, "endpoint/api");
    assert!(text.contains("holds ControlPlane") && text.contains("holds Secret") && !text.contains(TOKEN), "{text}");
}

#[test]
fn what_cannot_be_explained_is_named() {
    let ns = Cluster::shared().namespace();
    for (target, part) in [("app", "KIND/NAME"), ("gizmo/app", "\"gizmo\""), (APP, "app does not exist")] {
        let said = ns.trimtab(&["explain", target, "-n", &ns.name]).failure();
        assert!(said.contains(part), "{said}");
    }
}
