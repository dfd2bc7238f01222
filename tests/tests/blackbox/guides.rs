//! The README's example, the guides and the demo work as they are written. `operating/system.rs` follows the host's guide.

use trimtab_tests::*;

/// Follows a page on a cluster where a host serves every namespace, with admission.
fn follow_with_host(text: &str) {
    let ns = Cluster::start(Options::default()).namespace();
    let _host = Host::new(&ns).cluster_wide().with_admission().started();
    guide::follow(text, &ns.cluster);
}

#[test]
fn the_readmes_example_works_as_written() {
    follow_with_host(&guide::page("README.md"));
}

#[test]
fn the_guide_to_adding_a_rule_works_as_written() {
    follow_with_host(&guide::page("docs/guides/add-a-rule.md"));
}

/// One test for all, since they take turns at the compiler, and each that waited would take a thread from other tests.
#[test]
fn the_guide_to_writing_a_plugin_works_as_written_in_each_language() {
    let languages = std::env::var("TRIMTAB_LANGUAGES").unwrap_or("Rust Go Python JavaScript".into());
    for language in languages.split(' ') {
        let (page, _turn) = (guide::page("docs/guides/write-a-plugin.md"), compiler_turn());
        let is_opened =
            |part: &&str| !part.contains("<summary>") || part.contains(&format!("<summary>{language}</summary>"));
        let text: String = page.split("<details").flat_map(|part| part.split("</details>")).filter(is_opened).collect();
        // A debug build beside other tests takes long over an interpreter.
        let text = text.replace("plugin load ", "plugin load --timeout 10m ");
        guide::follow(&text, &Cluster::start(Options { crds: false, ..Options::default() }));
    }
}

#[test]
fn the_demo_runs_to_its_end() {
    let told = shell(repository(), "target/debug/examples/demo").success();
    assert!(told.contains("Done."), "{told}");
}

#[test]
fn install_changes_nothing_while_its_arguments_or_its_registry_are_wrong() {
    let ns = Cluster::start(Options { controllers: false, crds: false }).namespace();
    let install = |arguments: &str| {
        let env = format!("KUBECONFIG='{}'", ns.cluster.kubeconfig.display());
        shell(repository(), &format!("{env} ./dev install {arguments}")).failure()
    };
    for (arguments, advice) in [
        ("", "usage"),
        ("trimtab", "a registry and a name"),
        ("127.0.0.1:1/trimtab:v1", "no tag"),
        ("127.0.0.1:1/trimtab --kube-context other", "use-context"),
        ("127.0.0.1:1/trimtab --set replicas=many", "replicas"),
    ] {
        assert!(install(arguments).contains(advice), "{arguments}");
    }
    let (_turn, closed) = (compiler_turn(), free_port());
    let said = install(&format!("127.0.0.1:{closed}/trimtab"));
    assert!(said.contains("into the cluster") && said.contains("The cluster is unchanged"), "{said}");
    assert_eq!(ns.names("customresourcedefinitions"), [""; 0]);
}
