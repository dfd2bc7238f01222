//! `trimtab plugin test` and `inspect` on the bundled plugins. These need no cluster and no wasm toolchain.

use std::path::{Path, PathBuf};
use std::{fs, process::Command};

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Whether it succeeded, and everything that it printed.
fn trimtab(args: &[&str]) -> (bool, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_trimtab"));
    let output = command.args(args).env("TRIMTAB_CACHE_DIR", env!("CARGO_TARGET_TMPDIR")).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn test(plugin: &str, cases: &Path, flags: &[&str]) -> (bool, String) {
    let wasm = in_repository(&format!("host/bundled/{plugin}.wasm"));
    trimtab(&[&["plugin", "test", "--plugin", wasm.to_str().unwrap(), cases.to_str().unwrap()], flags].concat())
}

/// The example in the reference.
fn documented_case() -> String {
    let page = fs::read_to_string(in_repository("docs/cases.md")).unwrap();
    page.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0.into()
}

#[test]
fn every_standard_plugin_has_cases_and_passes_them() {
    for file in fs::read_dir(in_repository("host/bundled")).unwrap() {
        let plugin = file.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
        let (passed, said) = test(&plugin, &in_repository(&format!("plugins/standard/{plugin}/cases")), &[]);
        assert!(passed, "{plugin}: {said}");
    }
}

#[test]
fn a_wrong_expectation_fails_with_a_diff_until_it_is_updated() {
    let folder = tempfile::tempdir().unwrap();
    let (file, right) = (folder.path().join("case.yaml"), format!("# a comment\n{}", documented_case()));
    fs::write(&file, right.replace("decision: apply", "decision: keep")).unwrap();

    let (passed, said) = test("deployment", folder.path(), &[]);
    assert!(!passed && said.contains("- decision: keep") && said.contains("+ decision: apply"), "{said}");
    assert!(test("deployment", folder.path(), &["--update"]).0);
    assert_eq!(fs::read_to_string(&file).unwrap(), right);
    assert!(test("deployment", folder.path(), &[]).0);
}

#[test]
fn a_case_that_cannot_run_says_why() {
    let folder = tempfile::tempdir().unwrap();
    for (case, cause) in [
        (documented_case().replace("objects:", "object:"), "unknown field `object`"),
        (documented_case() + "version: 2", "its version is 2"),
        (documented_case() + "config: {replicas: never}", "config.replicas"),
        (
            documented_case().replace("kind: Deployment, metadata", "kind: Job, metadata"),
            "not a rule or the policy for Job",
        ),
        ("description: nothing".into(), "it needs desired or live"),
    ] {
        fs::write(folder.path().join("case.yaml"), case).unwrap();
        let (passed, said) = test("deployment", folder.path(), &[]);
        assert!(!passed && said.contains("case.yaml") && said.contains(cause), "{said}");
    }
}

#[test]
fn inspect_shows_what_a_plugin_is_and_asks_for() {
    let (_, said) = trimtab(&["plugin", "inspect", "deployment", "-o", "json"]);
    let shown: serde_json::Value = serde_json::from_str(&said).unwrap();
    assert_eq!((&shown["roles"][0], &shown["policies"][0]["kind"]), (&"policy".into(), &"Deployment".into()));
    assert_eq!(shown["interfaceVersion"], "0.2.0");
    assert!(shown["access"].to_string().contains("HorizontalPodAutoscaler"), "{said}");
    assert!(shown["configSchema"]["properties"]["replicas"].is_object(), "{said}");
    assert_eq!(shown["digest"].as_str().unwrap().strip_prefix("sha256:").unwrap().len(), 64);
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        let (succeeded, script) = trimtab(&["completions", shell]);
        assert!(succeeded && script.contains("promote") && script.contains("leader-elect"), "{shell}");
    }
}
