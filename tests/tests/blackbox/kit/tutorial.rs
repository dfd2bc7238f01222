//! `docs/tutorial.md`.

use trimtab_tests::*;

#[test]
fn the_tutorials_commands_work_as_written() {
    let text = std::fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let commands: String = text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    let (cluster, folder) = (Cluster::shared(), tempfile::tempdir().unwrap());
    // The trap stops the tutorial's host if a command fails first.
    let setup = format!(
        "export KUBECONFIG='{}' KUBECACHEDIR=$PWD/kubectl\ntrap 'kill $(jobs -p) 2>/dev/null || true' EXIT",
        cluster.kubeconfig.display()
    );
    let printed = shell(folder.path(), &format!("{setup}\n{commands}")).success();

    for shown in text.split("```text\n").skip(1).filter_map(|rest| rest.split("```").next()) {
        assert!(printed.contains(shown), "the tutorial shows:\n{shown}\nbut its commands print:\n{printed}");
    }
    assert!(printed.contains("2 passed, 0 failed"), "{printed}");
}
