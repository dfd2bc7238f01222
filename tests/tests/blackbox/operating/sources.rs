//! Where a Plugin's bytes come from, and how they stay the same.

use super::*;

#[test]
fn a_tag_is_pinned_so_that_a_restart_and_a_new_replica_run_the_same_bytes() {
    let ns = private_namespace();
    let (registry, host) = (Registry::open(&ns.cluster), with_nothing_pulled(Host::new(&ns)).started());
    let by_digest = registry.push("pinned-replicas", "policy:stable");
    let said = trimtab(&["plugin", "push", &plugin_file("deployment"), &by_digest]).failure();
    assert!(said.contains("name a tag"), "{said}");
    let manifest = registry.manifest(&by_digest);
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(manifest["layers"][0]["mediaType"], "application/wasm");
    assert_eq!(manifest["layers"][0]["digest"], digest_of("pinned-replicas"));

    ns.apply(bundle("app", deployment("web", 2)));
    let by_tag = policy_from(&registry.reference("policy:stable"));
    let status = &ns.deploy(by_tag.clone())["status"];
    assert_eq!(status["active"]["digest"], digest_of("pinned-replicas"));
    ns.wait_field("deployment/web", REPLICAS, 3);
    let table = ns.kubectl(&["get", "plugins", "--no-headers"], "").success();
    assert_eq!(table.split_whitespace().take(4).collect::<Vec<_>>(), ["policy", "True", "Running", "Deployment"]);

    let moved = registry.push("deployment", "policy:stable");
    host.assert_quiet_across_restart();
    host.stop();
    let replica = with_nothing_pulled(Host::new(&ns)).started();
    assert_eq!(repaired_count(&ns, "web"), 3);
    ns.deploy(by_tag.with("/spec/config/replicas", 4));
    ns.wait_field("deployment/web", REPLICAS, 4);

    let hpas = json!([{"apiGroups": ["autoscaling"], "kinds": ["HorizontalPodAutoscaler"], "verbs": ["read"]}]);
    let status = &ns.deploy(policy_from(&moved).with("/spec/grants", hpas))["status"];
    assert_eq!(status["active"]["digest"], digest_of("deployment"));
    assert_eq!(status["previous"]["digest"], digest_of("pinned-replicas"));
    ns.wait_field("deployment/web", REPLICAS, 2);

    // A host that has pulled a version restarts without the registry. One that has not lets the kind wait.
    drop(registry);
    replica.assert_quiet_across_restart();
    replica.stop();
    ns.scale("deployment/web", 9);
    let _stranded = with_nothing_pulled(Host::new(&ns)).started();
    ns.wait_condition(POLICY, "Ready", "False", "FetchFailed");
    ns.wait_condition("bundle/app", "Ready", "False", "PluginUnavailable");
    assert_eq!(ns.field("deployment/web", REPLICAS), 9);
}

#[test]
fn a_version_that_fails_to_pull_compile_or_validate_never_displaces_the_running_one() {
    let ns = private_namespace();
    let (registry, host) = (Registry::open(&ns.cluster), Host::new(&ns).started());
    let (good, other) = (registry.push("pinned-replicas", "policy:1"), registry.push("deployment", "policy:2"));
    ns.deploy(policy_from(&good));
    ns.apply(bundle("app", deployment("web", 2)));
    ns.wait_field("deployment/web", REPLICAS, 3);

    let stored = |name: &str, wasm: &[u8]| {
        let text = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, wasm);
        ns.apply(object("v1", "ConfigMap", name).with("/binaryData/plugin.wasm", text));
        plugin("policy", json!({"configMap": {"namespace": ns.name, "name": name}}))
    };
    let whole = std::fs::read(plugin_file("deployment")).unwrap();
    let unknown = format!("sha256:{}", "0".repeat(64));
    let failures = [
        (policy_from(&registry.reference("policy:absent")), "FetchFailed", "policy:absent"),
        (policy_from(&registry.reference(&format!("policy@{unknown}"))), "FetchFailed", &unknown),
        (policy_from(&other).with("/spec/source/digest", &*unknown), "FetchFailed", "must be sha256:000"),
        (stored("whole", &whole).with("/spec/source/digest", &*unknown), "FetchFailed", "must be sha256:000"),
        (stored("prose", b"once upon a time"), "InvalidPlugin", "not WebAssembly"),
        (stored("half", &whole[..whole.len() / 2]), "InvalidPlugin", "does not compile"),
        (plugin("policy", json!({"bundled": "nonesuch"})), "FetchFailed", "nonesuch"),
        (policy_from(&good).with("/spec/config/replicas", "many"), "InvalidPlugin", "replicas"),
        (policy_from(&good).with("/spec/limits/memory", "9Gi"), "InvalidPlugin", "limits.memory"),
    ];
    let mark = host.mark();
    for (version, reason, cause) in failures {
        ns.apply(version);
        let said = ns.wait_condition(POLICY, "Ready", "False", "");
        assert!(said.starts_with(reason) && said.contains(cause) && said.contains("running version stays"), "{said}");
        assert_eq!(ns.field(POLICY, ACTIVE), digest_of("pinned-replicas"));
    }
    wait_policy_event(&ns, "Warning InvalidPlugin");
    assert_eq!(host.writes_to("deployments", mark), [""; 0]);
    host.assert_quiet_across_restart();
    assert_eq!(repaired_count(&ns, "web"), 3);

    // A pull is tried again.
    ns.apply(policy_from(&registry.reference("policy:late")).with("/spec/config/replicas", 5));
    ns.wait_condition(POLICY, "Ready", "False", "FetchFailed");
    registry.push("pinned-replicas", "policy:late");
    ns.wait_field("deployment/web", REPLICAS, 5);
}

#[test]
fn the_schema_refuses_a_plugin_that_could_not_work() {
    let ns = Cluster::shared().namespace();
    let bundled = || plugin("policy", json!({"bundled": "deployment"}));
    let refused = [
        (plugin("policy", json!({})), "exactly one"),
        (bundled().with("/spec/source/oci", "127.0.0.1/policy:1"), "exactly one"),
        (bundled().with("/spec/source/plainHttp", true), "go with oci"),
        (bundled().with("/metadata/name", "with.dots"), "metadata.name"),
        (bundled().with("/spec/grants", json!([{"verbs": ["own"]}])), "verbs"),
        (bundled().with("/spec/limits/timeout", "soon"), "limits.timeout"),
        (bundled().with("/spec/candidate", json!({"source": {"bundled": "job"}, "mode": "Canary"})), "needs a scope"),
    ];
    for (plugin, why) in refused {
        // A dry run, since the other tests' hosts would run it.
        let said = ns.kubectl(&["create", "--dry-run=server", "--validate=false", "-f", "-"], &plugin.to_string());
        let said = said.failure();
        assert!(said.contains(why), "{said}");
    }
}
