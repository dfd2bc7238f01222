//! `trimtab plan --cluster`, the cases that it saves, and cases with HTTP replies.

use std::path::Path;
use trimtab_tests::{objects::*, *};

fn plan(ns: &Namespace, parent: Option<Value>, flags: &[&str]) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut args = vec!["plan", "--cluster", "-n", &ns.name];
    if let Some(parent) = parent {
        std::fs::write(&file, parent.to_string()).unwrap();
        args.extend(["-f", file.path().to_str().unwrap()]);
    }
    ns.trimtab(&[&args, flags].concat())
}

fn run_cases(plugin: &str, cases: &Path, flags: &[&str]) -> Output {
    trimtab(&[&["plugin", "test", "--plugin", &plugin_file(plugin), cases.to_str().unwrap()], flags].concat())
}

#[test]
fn a_plan_shows_what_a_changed_parent_would_do_and_exits_as_kubectl_diff() {
    let (ns, _host) = start();
    let before = bundle("app", [deployment("web", 2), service("web"), config_map("old", "1")]);
    let stored = ns.deploy(before.clone());
    assert_eq!(plan(&ns, Some(before), &[]).code, Some(0));

    let headless = service("web").with("/spec/clusterIP", "None");
    let changed = plan(&ns, Some(bundle("app", [deployment("web", 2).with_image("app:2"), headless])), &[]);
    assert_eq!(changed.code, Some(1), "{changed:?}");
    for part in ["update Deployment", "app:2", "RECREATE Service", "(service: spec.clusterIP", "DELETE ConfigMap"] {
        assert!(changed.stdout.contains(part), "{part}: {changed:?}");
    }
    let refused = bundle("app", deployment("web", 2).with("/spec/selector/matchLabels/other", "x"));
    assert_eq!(plan(&ns, Some(refused), &[]).code, Some(2));
    assert_eq!(ns.get("bundle/app"), stored);
}

#[test]
fn what_a_new_plugin_would_do_is_saved_as_a_case_that_passes_for_it_alone() {
    let (ns, _host) = start();
    ns.deploy(bundle("app", [deployment("web", 2), deployment("settled", 3)]));
    let cases = tempfile::tempdir().unwrap();
    let flags = ["--plugin", &plugin_file("pinned-replicas"), "--save", cases.path().to_str().unwrap()];
    let planned = plan(&ns, None, &flags);
    assert!(planned.code == Some(1) && planned.stdout.contains("replicas are pinned to 3"), "{planned:?}");
    assert_eq!(ns.field("deployment/web", "/spec/replicas"), 2);

    assert!(run_cases("pinned-replicas", cases.path(), &[]).success().contains("1 passed, 0 failed"));
    let other = run_cases("deployment", cases.path(), &[]);
    assert!(other.code == Some(1) && other.stdout.contains("spec.replicas: 2 -> 3"), "{other:?}");
}

#[test]
fn a_saved_case_has_no_secret_value() {
    let (ns, _host) = start();
    let app = |password| bundle("app", [secret("database", password), config_map("leaky", password)]);
    ns.deploy(app("first-password"));
    let cases = tempfile::tempdir().unwrap();
    plan(&ns, Some(app("other-password")), &["--save", cases.path().to_str().unwrap()]);

    let files = std::fs::read_dir(&cases).unwrap().map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    let saved: String = files.collect();
    assert!(saved.contains("update Secret database") && saved.contains("name: leaky"), "{saved}");
    for value in ["first-password", "other-password", "Zmlyc3QtcGFzc3dvcmQ", "b3RoZXItcGFzc3dvcmQ"] {
        assert!(!saved.contains(value), "{saved}");
    }
}

#[test]
fn a_case_answers_a_controllers_requests_and_records_them() {
    let cases = repository().join("plugins/examples/private-link/cases");
    assert!(run_cases("private-link", &cases, &[]).success().contains("1 passed, 0 failed"));
}
