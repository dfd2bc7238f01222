//! `trimtab audit`, and what `plan` and `explain` say about admission rules.

use super::*;

#[test]
fn files_are_judged_as_admission_would_with_an_exit_code_for_each_result() {
    let folder = tempfile::tempdir().unwrap();
    let pinned = saved(&folder, "pinned", pinned());
    let pins = json!({"set": [{"path": "/spec/template/spec/containers/*/image", "value": "self.image.replace('latest', '2')"}]});
    let pinner = saved(&folder, "z-pinner", cel("apps", "Deployment", pins));
    let needy = saved(&folder, "needy", cel("apps", "Deployment", json!({"refuse": [{"when": "object.spec.paused"}]})));
    let audit = |input: Value, more: &[&str]| {
        let output =
            trimtab_with_input(&[&["audit", "-f", "-", "--plugin", &pinned], more].concat(), input.to_string());
        (output.code.unwrap(), output.stdout)
    };

    assert_eq!(audit(deployment("web", 1), &[]), (0, "rule pinned: 1 judged, 0 refused, 0 amended, 0 failed\n".into()));
    let (code, said) = audit(floating("web"), &[]);
    assert!(code == 1 && said.starts_with("refused Deployment default/web  pinned: pin the image\n"), "{said}");
    assert_eq!(audit(floating("web").with("/metadata/namespace", "kube-system"), &[]).0, 0);

    let (code, said) = audit(floating("web"), &["--plugin", &pinner, "-o", "json"]);
    let findings = &serde_json::from_str::<Value>(&said).unwrap()["findings"];
    assert_eq!((code, findings.as_array().unwrap().len(), &findings[0]["result"]), (1, 1, &json!("amended")));
    assert_eq!(audit(deployment("web", 1), &["--plugin", &needy]).0, 2);
    assert_eq!(audit(json!("no manifest"), &[]).0, 2);
}

#[test]
fn a_rule_has_the_name_in_its_manifest_and_the_hosts_own_namespace_is_not_judged() {
    let (ns, folder) = (private_namespace(), tempfile::tempdir().unwrap());
    let (home, file) = (ns.cluster.namespace(), folder.path().join("other-name.yaml"));
    std::fs::rename(saved(&folder, "pinned", pinned()), &file).unwrap();
    [&ns, &home].into_iter().for_each(|ns| drop(ns.apply(floating("veteran"))));
    let webhook = json!({
        "name": "pinned.rule.trimtab.dev", "clientConfig": {"service": {"namespace": home.name, "name": "trimtab"}},
        "sideEffects": "None", "admissionReviewVersions": ["v1"],
    });
    let configuration = object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "trimtab");
    ns.apply(configuration.with("/metadata/labels/trimtab.dev~1admission", "true").with("/webhooks", json!([webhook])));
    let said = ns.trimtab(&["audit", "--cluster", "-A", "--plugin", file.to_str().unwrap()]).stdout;
    assert!(said.ends_with("rule pinned: 1 judged, 1 refused, 0 amended, 0 failed\n"), "{said}");
}

#[test]
fn a_cluster_is_judged_by_a_rule_that_is_not_loaded_and_plan_does_so_too() {
    let (ns, folder) = (private_namespace(), tempfile::tempdir().unwrap());
    ns.apply([floating("veteran"), deployment("good", 1)]);
    ns.cluster.namespace().apply(floating("elsewhere"));
    let file = saved(&folder, "pinned", pinned());
    for (command, place, counts) in [
        ("audit", ["-n", &*ns.name], "2 judged, 1 refused"),
        ("audit", ["-A", "-otext"], "3 judged, 2 refused"),
        ("plan", ["-n", &*ns.name], "2 judged, 1 refused"),
    ] {
        let output = ns.trimtab(&[&[command, "--cluster", "--plugin", &file], &place[..]].concat());
        assert!(
            output.code == Some(1) && output.stdout.contains("veteran") && output.stdout.contains(counts),
            "{}",
            output.stdout
        );
    }
    let slip = saved(&folder, "slip", pinned().with("/config/kinds/0/kind", "Deploymnet"));
    let output = ns.trimtab(&["audit", "--cluster", "--plugin", &slip]);
    assert!(output.code == Some(2) && output.stderr.contains("did you mean Deployment"), "{}", output.stderr);
    assert!(ns.trimtab(&["audit", "--cluster"]).failure().contains("no rule with admission"));
}

#[test]
fn explain_says_what_rules_make_of_anyones_object_and_what_keeps_a_namespace() {
    let ns = Cluster::start(Options::default()).namespace();
    let doomed = ns.cluster.namespace();
    doomed.apply([floating("veteran"), config_map("books", "1"), config_map("scrap", "1")]);
    doomed.apply(secret("stuck", "1").with("/metadata/finalizers", json!(["example.test/keep"])));
    let _host = Host::new(&ns).cluster_wide().with_admission().started();
    let guard = json!({"refuseRemoval": [{"when": "live.metadata.name == 'books'", "message": "audited"}]});
    for (name, rule) in [("pinned", pinned()), ("guard", cel("", "ConfigMap", guard).with("/admission", json!({})))] {
        ns.apply(plugin_with(name, rule));
        ns.wait_condition(&format!("plugin/{name}"), "AdmissionReady", "True", "");
    }
    let explain = |object: &str| ns.trimtab(&["explain", object, "-n", &doomed.name]).success();
    assert!(explain("deployment/veteran").contains("rule pinned refuses it: pin the image"));
    assert!(explain("configmap/books").contains("rule guard refuses its removal: audited"));

    let namespace = format!("namespace/{}", doomed.name);
    ns.delete(&namespace);
    doomed.wait_until("secret/stuck", "its deletion", |it| it["metadata"]["deletionTimestamp"].is_string());
    let said = explain(&namespace);
    let expected = ["/books", "rule guard refuses its removal: audited", "/stuck", "example.test/keep"];
    assert!(expected.iter().all(|part| said.contains(part)) && !said.contains("scrap"), "{said}");
}

#[test]
fn load_turns_admission_on_for_a_rule_in_code_and_a_later_load_keeps_it() {
    let (ns, folder) = (private_namespace(), tempfile::tempdir().unwrap());
    let _host = Host::new(&ns).with_admission().started();
    let (config, file) = (folder.path().join("config.yaml"), plugin_file("house-rules"));
    std::fs::write(&config, "rule: at-least-two").unwrap();
    let load = ["plugin", "load", &file, "-n", &ns.name, "--config", config.to_str().unwrap()];
    ns.trimtab(&[&load[..], &["--admission", "--enforcement", "Warn"]].concat()).success();
    let output = ns.kubectl(&["apply", "-f-"], &deployment("web", 1).to_string());
    assert!(output.stderr.contains("rule house-rules would amend it: spec.replicas: 1 -> 2"), "{}", output.stderr);
    ns.trimtab(&load).success();
    wait_counts(&ns, "plugin/house-rules", [1, 0, 1, 0]);
    assert_eq!(ns.field("plugin/house-rules", "/spec/enforcement"), "Warn");
}

#[test]
fn an_object_with_a_generated_name_is_judged_and_a_rule_that_judges_nothing_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pinned.yaml");
    std::fs::write(&file, pinned().to_string()).unwrap();
    let audit = |object: Value| {
        trimtab_with_input(&["audit", "-f", "-", "--plugin", file.to_str().unwrap()], object.to_string())
    };
    let found = audit(floating("web").with("/metadata", json!({"generateName": "web-"})));
    assert!(found.stdout.contains("1 judged, 1 refused"), "{found:?}");
    assert!(audit(config_map("settings", "1")).stderr.contains("rule pinned judged nothing"));
}
