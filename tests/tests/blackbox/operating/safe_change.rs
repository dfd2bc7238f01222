//! Shadow, canary, promotion and rollback.

use super::*;

const CANDIDATE: &str = "/spec/candidate";

#[track_caller]
fn wait_tally(ns: &Namespace, [agreed, differed, failed]: [u32; 3]) -> String {
    let plugin = ns.wait_until(POLICY, &format!("{agreed} agreed, {differed} differed, {failed} failed"), |plugin| {
        let trial = &plugin["status"]["candidate"];
        trial["agreed"] == agreed && trial["differed"] == differed && trial["failed"] == failed
    });
    plugin["status"]["candidate"]["samples"].to_string()
}

fn counts(ns: &Namespace) -> [Value; 3] {
    ["web", "canary", "odd"].map(|name| ns.field(&format!("deployment/{name}"), REPLICAS))
}

/// Takes a plugin from a registry through shadow, canary and promotion, and then has a trapping one rolled back.
pub fn go_through_a_rollout(ns: &Namespace, registry: &Registry, source: impl Fn(&str) -> Value) {
    let canary = deployment("canary", 2).with("/metadata/labels/track", "canary");
    ns.apply(bundle("app", [deployment("web", 2), canary, deployment("odd", 3)]));
    ns.wait_exists("deployment/odd");
    let standard = plugin("policy", json!({"bundled": "deployment"}));
    ns.deploy(standard.clone());

    registry.push("pinned-replicas", "policy:1");
    let shadow = json!({"source": source("policy:1")});
    ns.apply(standard.clone().with(CANDIDATE, shadow.clone()));
    let samples = wait_tally(ns, [1, 2, 0]);
    assert!(samples.contains("web") && samples.contains("replicas"), "{samples}");
    assert_eq!(counts(ns), [2, 2, 3]);

    // What gets promoted is what was tried, though the tag moves.
    registry.push("brittle", "policy:1");
    let canary = shadow.with("/mode", "Canary").with("/scope/selector/matchLabels/track", "canary");
    ns.apply(standard.with(CANDIDATE, canary));
    ns.wait_field("deployment/canary", REPLICAS, 3);
    assert_eq!(repaired_count(ns, "web"), 2);

    let acted_on = ns.get("deployment/canary");
    ns.trimtab(&["plugin", "promote", "policy"]).success();
    ns.wait_field("deployment/web", REPLICAS, 3);
    assert_eq!(ns.field(POLICY, ACTIVE), digest_of("pinned-replicas"));
    assert_eq!(ns.field(POLICY, "/status/previous/source/bundled"), "deployment");
    assert_eq!(ns.field(POLICY, "/status/candidate"), Value::Null);
    assert_eq!(ns.field("deployment/canary", "/metadata/generation"), acted_on["metadata"]["generation"]);

    registry.push("brittle", "policy:2");
    ns.set(POLICY, "/spec/source", source("policy:2"));
    let said = ns.wait_condition(POLICY, "Ready", "False", "RolledBack");
    assert!(said.contains(&digest_of("brittle")) && said.contains("odd"), "{said}");
    wait_policy_event(ns, "Warning RolledBack");
    assert_eq!(ns.field(POLICY, ACTIVE), digest_of("pinned-replicas"));
    assert_eq!(repaired_count(ns, "odd"), 3);
    for name in ["web", "canary"] {
        ns.wait_field(&format!("deployment/{name}"), REPLICAS, 3);
    }
}

#[test]
fn a_plugin_goes_through_shadow_canary_and_promotion_and_a_rollback_outlasts_a_restart() {
    let ns = private_namespace();
    let (registry, host) = (Registry::open(&ns.cluster), Host::new(&ns).started());
    go_through_a_rollout(&ns, &registry, |name| json!({"oci": registry.reference(name)}));

    host.assert_quiet_across_restart();
    ns.wait_condition(POLICY, "Ready", "False", "RolledBack");
    assert_eq!(repaired_count(&ns, "web"), 3);

    ns.set(POLICY, "/spec/source", json!({"oci": null, "bundled": "deployment"}));
    assert_eq!(ns.wait_ready(POLICY)["status"]["rolledBack"], Value::Null);
    ns.wait_field("deployment/web", REPLICAS, 2);
}

#[test]
fn an_equal_swap_and_a_shadow_write_to_no_child_and_only_a_regression_is_rolled_back() {
    let ns = private_namespace();
    let (registry, host) = (Registry::open(&ns.cluster), Host::new(&ns).started());
    let (pinned, brittle) = (registry.push("pinned-replicas", "policy:1"), registry.push("brittle", "policy:2"));
    ns.apply(bundle("app", [deployment("web", 2), deployment("odd", 2)]));
    ns.wait_exists("deployment/odd");
    let mark = host.mark();

    ns.deploy(plugin("policy", json!({"bundled": "deployment"})));
    let equal = policy_from(&pinned).with("/spec/config/replicas", 2);
    ns.deploy(equal.clone());

    ns.apply(equal.clone().with(CANDIDATE, json!({"source": {"oci": brittle}})));
    let samples = wait_tally(&ns, [1, 0, 1]);
    assert!(samples.contains("odd") && samples.contains("nobody thought of this one"), "{samples}");
    let listed = ns.trimtab(&["plugin", "list"]).success();
    assert!(listed.contains("Shadow: 1 agree, 0 differ, 1 fail"), "{listed}");

    ns.apply(equal.clone().with(CANDIDATE, json!({"source": {"oci": pinned}, "config": {"replicas": 7}})));
    wait_tally(&ns, [0, 2, 0]);

    ns.apply(equal.with(CANDIDATE, json!({"source": {"oci": registry.reference("policy:absent")}})));
    ns.wait_condition(POLICY, "CandidateReady", "False", "FetchFailed");
    ns.wait_ready(POLICY);
    assert_eq!(host.writes_to("deployments", mark), [""; 0]);

    // Where the previous version traps too, going back would not help.
    ns.deploy(bundle("app", config_map("settings", "1")));
    ns.wait_gone("deployment/odd");
    ns.deploy(policy_from(&brittle));
    ns.deploy(policy_from(&brittle).with("/spec/config/note", "next"));
    assert!(ns.deploy_stalled(bundle("app", deployment("odd", 2))).starts_with("PluginTrapped"));
    host.assert_quiet_across_restart();
    assert_eq!(ns.wait_ready(POLICY)["status"]["active"]["config"]["note"], "next");
}

#[test]
fn a_first_version_falls_back_to_the_standard_policy_and_a_second_bad_one_to_the_last_good_one() {
    let ns = private_namespace();
    let (registry, _host) = (Registry::open(&ns.cluster), Host::new(&ns).started());
    let (pinned, brittle) = (registry.push("pinned-replicas", "policy:1"), registry.push("brittle", "policy:2"));
    ns.apply(bundle("app", deployment("odd", 2)));
    ns.wait_exists("deployment/odd");
    ns.apply(policy_from(&brittle));
    ns.wait_condition(POLICY, "Ready", "False", "which the standard policy handles");
    assert_eq!(repaired_count(&ns, "odd"), 2);

    ns.deploy(bundle("app", config_map("settings", "1")));
    ns.deploy(policy_from(&pinned));
    ns.deploy(policy_from(&brittle));
    // A parent that is younger than a version brings no rollback.
    wait_for_the_next_second();
    assert!(ns.deploy_stalled(bundle("young", deployment("odd", 2))).starts_with("PluginTrapped"));
    ns.apply(policy_from(&brittle).with("/spec/config/note", "a fix that is none"));
    ns.wait_condition(POLICY, "Ready", "False", "which an earlier version handles");
    assert_eq!(ns.field(POLICY, ACTIVE), digest_of("pinned-replicas"));
    ns.wait_field("deployment/odd", REPLICAS, 3);
}

#[test]
fn each_of_two_shadows_judges_and_explain_judges_as_the_host_does() {
    let ns = private_namespace();
    let _host = Host::new(&ns).started();
    ns.apply(bundle("app", [deployment("web", 2), deployment("odd", 3)]));
    ns.wait_exists("deployment/odd");
    load(&ns, "pinned-replicas", &["--name", "rival", "--shadow"]).success();
    load(&ns, "brittle", &["--name", "policy", "--shadow"]).success();
    wait_tally(&ns, [1, 0, 1]);
    let rival = &ns.wait_field("plugin/rival", "/status/candidate/differed", 1)["status"]["candidate"];
    assert_eq!([&rival["total"], &rival["agreed"]], [2, 1]);

    ns.apply(crd_with_status("Stunt"));
    ns.deploy(bundle("moody", object("v1", "ServiceAccount", "moody").annotated("sulks", "nobody asked me")));
    load(&ns, "unruly", &[]).success();
    ns.wait_condition("bundle/moody", "Ready", "False", "nobody asked me");
    let explained = ns.trimtab(&["explain", "serviceaccount/moody", "-n", &ns.name]).success();
    assert!(explained.contains("nobody asked me"), "{explained}");
}
