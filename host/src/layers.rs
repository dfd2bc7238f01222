//! Each module uses only those in the layers below its own, as `docs/architecture.md` says.

use std::{fs, path::Path};

/// From the bottom up.
const LAYERS: [&[&str]; 10] = [
    &["model", "tasks"],
    &["cluster", "sandbox"],
    &["plugins"],
    &["planner"],
    &["ops"],
    &["engine", "preview"],
    &["admission"],
    &["cases", "rollout"],
    &["crds"],
    &["cli"],
];

fn source_of(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| source_of(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path.with_extension("rs")).unwrap(),
    }
}

#[test]
fn no_module_uses_one_beside_or_above_it() {
    for (level, module) in LAYERS.iter().enumerate().flat_map(|(level, layer)| layer.iter().map(move |it| (level, it)))
    {
        let source = source_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module));
        for other in LAYERS[level..].concat().iter().filter(|other| *other != module) {
            assert!(!source.contains(&format!("crate::{other}")), "{module} uses {other}");
        }
    }
}
