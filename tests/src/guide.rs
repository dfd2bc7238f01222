//! Runs a page of the docs as its reader would.

use crate::{Cluster, Registry, repository, shell};

/// Returns a page of the repository.
pub fn page(path: &str) -> String {
    std::fs::read_to_string(repository().join(path)).expect(path)
}

/// Runs a page's `sh` blocks as one script in an empty folder, and asserts that they print its `text` blocks, in order.
///
/// In those, `...` stands for anything, and one run of white space is as good as another. The script has `KUBECONFIG`,
/// `REGISTRY`, `trimtab` and `./dev`. Blocks in other languages, such as `bash`, are only shown.
#[track_caller]
pub fn follow(text: &str, cluster: &Cluster) {
    let (folder, registry) = (tempfile::tempdir().expect("a folder"), Registry::open(cluster));
    let (kubeconfig, dev) = (cluster.kubeconfig.display(), repository().join("dev"));
    let setup = [
        "exec 2>&1".into(),
        format!("export KUBECONFIG='{kubeconfig}' KUBECACHEDIR=$PWD/.kubectl REGISTRY={}", registry.reference("team")),
        "export HELM_CACHE_HOME=$PWD/.helm HELM_CONFIG_HOME=$PWD/.helm".into(),
        format!("echo 'exec \"{}\" \"$@\"' >dev; chmod +x dev", dev.display()),
        // This stops a host that the page has started, if a command fails first.
        "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT".into(),
    ];
    let printed = shell(folder.path(), &(setup.join("\n") + "\n" + &String::from_iter(blocks(text, "sh")))).success();
    let all = squeezed(&printed);
    let mut rest = &*all;
    for shown in blocks(text, "text") {
        for part in shown.split("...").map(squeezed) {
            let found = rest.split_once(&part);
            rest = found.unwrap_or_else(|| panic!("the page shows:\n{shown}\nbut its commands print:\n{printed}")).1;
        }
    }
    assert!(rest.len() < all.len(), "the page shows no output");
}

fn blocks<'a>(text: &'a str, language: &str) -> Vec<&'a str> {
    text.split(&format!("```{language}\n")).skip(1).filter_map(|rest| rest.split("```").next()).collect()
}

fn squeezed(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}
