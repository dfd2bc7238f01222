//! What an author waits for after an edit, and what a call costs in Go.

use crate::table::{Table, median};
use crate::{plugins::time_a_call, probe, work};
use std::{fs, path::Path};
use trimtab_tests::*;

/// The rule of `plugin new`, on the types of k8s.io/api.
const TYPED_RULE: &str = r#"package main

import (
	appsv1 "k8s.io/api/apps/v1"
	"trimtab.dev/trimtab"
)

func init() {
	trimtab.Register(trimtab.Plugin{
		Describe: func(m *trimtab.Manifest) { m.RuleFor("apps", "Deployment") },
		Rule: trimtab.Rule[appsv1.Deployment]{
			Adjust: func(_ *trimtab.Context, change *trimtab.Change[appsv1.Deployment]) (trimtab.Verdict, error) {
				if spec := &change.Desired.Spec; spec.Replicas == nil || *spec.Replicas < 2 {
					spec.Replicas = new(int32(2))
				}
				return trimtab.Verdict{}, nil
			},
		},
	})
}

func main() {}
"#;

pub fn measure(table: &mut Table) {
    for (name, language, source, most) in [
        ("Rust", "rust", "src/lib.rs", 10.0),
        ("Go", "go", "main.go", 10.0),
        ("Python", "python", "plugin.py", 20.0),
        ("JavaScript", "js", "plugin.js", 20.0),
    ] {
        let folder = tempfile::tempdir().expect("make a folder");
        shell(folder.path(), &format!("trimtab plugin new timed --role rule --lang {language}")).success();
        let plugin = folder.path().join("timed");
        table.absolute(
            &format!("CPU of `plugin test` after an edit in {name}, s"),
            None,
            retest(&plugin, source),
            most,
        );
        if language == "go" {
            go(table, &plugin);
        }
    }
}

fn go(table: &mut Table, plugin: &Path) {
    let call = || time_a_call(&work::fresh_namespace(), &plugin.join("timed.wasm")) * 1e3;
    table.absolute("A call of a Go rule with the standard library, ms", None, call(), 2.0);
    fs::write(plugin.join("main.go"), TYPED_RULE).expect("write the rule");
    let example = repository().join("plugins/examples/cron");
    let modules = format!("cp '{}'/go.* .; go mod edit -replace trimtab.dev/trimtab=./trimtab", example.display());
    shell(plugin, &format!("rm main_test.go; {modules}")).success();
    table.absolute(
        "CPU of `plugin test` after an edit in Go with k8s.io/api, s",
        None,
        retest(plugin, "main.go"),
        10.0,
    );
    table.absolute("A call of a Go rule with k8s.io/api, ms", None, call(), 5.0);
}

/// Each edit adds a kind that the rule serves, so that both code and data move.
fn retest(plugin: &Path, source: &str) -> f64 {
    shell(plugin, "trimtab plugin test").success();
    median((0..3).map(|_| {
        let (file, kind) = (plugin.join(source), format!("Kind{}", rand::random::<u32>()));
        let text = fs::read_to_string(&file).expect("read the source");
        let call = ["rule_for", "ruleFor", "RuleFor"].into_iter().find(|it| text.contains(it)).expect("a rule's kind");
        let added =
            format!(r#"{call}("example.com", "{kind}"){}{call}("#, if call == "RuleFor" { "; m." } else { "." });
        fs::write(&file, text.replacen(&format!("{call}("), &added, 1)).expect("edit the source");
        let before = probe::cpu_of_children();
        shell(plugin, "trimtab plugin test").success();
        probe::cpu_of_children() - before
    }))
}
