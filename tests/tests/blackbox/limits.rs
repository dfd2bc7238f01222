//! The limits on inputs in `docs/limits.md`: each refusal names its limit, and what people really bring fits.

use base64::prelude::*;
use trimtab_tests::{objects::*, *};

const MIB: usize = 1 << 20;

fn bundle_of(input: impl AsRef<[u8]>) -> Output {
    trimtab_with_input(&["bundle", "app", "-f", "-"], input)
}

fn lines(manifests: impl IntoIterator<Item = Value>) -> String {
    manifests.into_iter().map(|manifest| format!("{manifest}\n")).collect()
}

/// A Widget that nests this many levels.
fn nested(levels: usize) -> String {
    let spec = format!("{}1{}", r#"{"a":"#.repeat(levels - 1), "}".repeat(levels - 1));
    custom("Widget", "deep", "SPEC".into()).to_string().replace(r#""SPEC""#, &spec)
}

/// Nine lines, each with ten aliases of the one before.
fn aliases() -> String {
    let level = |number: usize| format!("l{}: &l{} [{}]\n", number + 1, number + 1, format!("*l{number},").repeat(10));
    format!("l0: &l0 x\n{}", (0..9).map(level).collect::<String>())
}

/// A few kilobytes that unzip to 34 MiB. Gzip files in a row are one gzip file.
fn gzipped() -> Vec<u8> {
    let printed = bundle_of(secret("large", &"x".repeat(2 * MIB)).to_string()).objects();
    BASE64_STANDARD.decode(printed[0]["data"]["manifests.json.gz"].as_str().unwrap()).unwrap().repeat(17)
}

/// Files that are small enough for a Secret, each with the limit that it is over.
fn small_files_over_a_limit() -> Vec<(Vec<u8>, &'static str)> {
    vec![
        (gzipped(), "32 MiB"),
        (format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(400)).into(), "32 MiB"),
        (aliases().into(), "1000000 keys and values"),
        (format!("a: &a {0}{1}\nb: {0}*a{1}", "[".repeat(60), "]".repeat(60)).into(), "100 levels"),
        (nested(101).into(), "100 levels"),
        (nested(100_000).into(), "100 levels"),
        (format!("# YAML\n{}", nested(101)).into(), "100 levels"),
        (format!("a: {}", "[".repeat(100_000)).into(), "100 levels"),
        (format!("a:\n{}", "- ".repeat(100_000)).into(), "100 levels"),
    ]
}

#[track_caller]
fn assert_names(said: &str, limit: &str) {
    assert!(said.contains("limit of") && said.contains(limit), "{limit} is not named: {said}");
}

#[test]
fn bundle_refuses_what_is_over_a_limit_and_names_it() {
    let large_files = [
        (vec![b'#'; 32 * MIB + 1], "32 MiB"),
        (format!(r#"{{"a": [{}0]}}"#, "0,".repeat(1_000_000)).into(), "1000000 keys and values"),
        (config_map("large", &"x".repeat(3 * MIB)).to_string().into(), "3 MiB for one object"),
        (lines((0..5001).map(|index| config_map(&format!("c{index}"), ""))).into(), "5000 children"),
    ];
    for (input, limit) in small_files_over_a_limit().into_iter().chain(large_files) {
        assert_names(&bundle_of(input).failure(), limit);
    }
}

#[test]
fn files_count_together() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["a", "b"] {
        let padded = config_map(name, "1").to_string() + &" ".repeat(17 * MIB);
        std::fs::write(folder.path().join(format!("{name}.json")), padded).unwrap();
    }
    let said = trimtab(&["bundle", "app", "-f", folder.path().to_str().unwrap()]).failure();
    assert_names(&said, "32 MiB");
    assert!(said.contains("b.json"), "{said}");
}

#[test]
fn many_workloads_dense_dashboards_shared_anchors_and_deep_schemas_fit() {
    bundle_of(lines((0..5000).map(|index| deployment(&format!("web-{index}"), 1)))).success();
    // What is inside a string is no value of the manifest.
    let dashboard = json!({"points": vec![[0, 1]; 100_000]}).to_string();
    bundle_of(lines((0..5).map(|index| config_map(&format!("dashboard-{index}"), &dashboard)))).success();
    let item = |index| format!("- {{<<: *base, metadata: {{name: c{index}}}}}\n");
    let base = "- &base {apiVersion: v1, kind: ConfigMap, metadata: {name: base}, data: {key: shared}}\n";
    let shared = bundle_of(format!("kind: List\nitems:\n{base}{}", (0..1000).map(item).collect::<String>())).objects();
    assert_eq!(shared[0]["spec"]["resources"][1000], config_map("c999", "shared"));
    bundle_of(nested(100)).success();
}

#[test]
fn chunks_do_not_count_towards_the_limit_of_children() {
    let printed = bundle_of(lines((0..5000).map(|index| config_map(&format!("c{index}"), "")))).success();
    assert!(printed.contains("resourcesFrom"));
    let plan = trimtab_with_input(&["plan", "-f", "-"], printed).success();
    assert!(plan.contains("c4999") && !plan.contains("TooManyChildren"));
}

#[test]
fn a_source_over_a_limit_stalls_its_bundle_by_name_and_prunes_nothing() {
    let (ns, host) = start();
    let source = |name: &str, content: &[u8]| {
        ns.apply(object("v1", "Secret", name).with("/data/key", BASE64_STANDARD.encode(content)));
        bundle("app", []).with("/spec/resourcesFrom", json!([{"secretName": name}]))
    };
    ns.deploy(source("good", config_map("settings", "1").to_string().as_bytes()));
    let mark = host.mark();
    let too_many = lines((0..5001).map(|index| object("v1", "ConfigMap", &format!("c{index}"))));
    let files = small_files_over_a_limit().into_iter().chain([(too_many.into(), "5000")]);
    for (index, (content, limit)) in files.enumerate() {
        assert_names(&ns.deploy_stalled(source(&format!("source-{index}"), &content)), limit);
    }
    assert_eq!(host.writes_to("configmaps", mark), [""; 0]);
}

#[test]
fn a_child_may_nest_as_deep_as_the_limit_and_no_deeper() {
    let (ns, host) = start();
    ns.apply(crd("Widget", "Namespaced"));
    // As text, since the harness's own parser has a limit too.
    let apply = |levels| {
        let manifest = bundle("app", json!("CHILD")).to_string().replace(r#""CHILD""#, &nested(levels));
        ns.kubectl(&["apply", "--server-side", "-f", "-"], &manifest).success();
    };
    apply(100);
    ns.wait_ready("bundle/app");
    host.assert_quiet_across_restart();
    let mark = host.mark();
    for levels in [101, 200] {
        apply(levels);
        let query = "jsonpath={.metadata.generation} {.status.observedGeneration} {.status.conditions[*].message}";
        let said = eventually("a new status", || {
            let said = ns.kubectl(&["get", "bundle/app", "-o", query], "").success();
            if said.split(' ').next() == said.split(' ').nth(1) { Ok(said) } else { Err(said) }
        });
        assert_names(&said, "100 levels");
    }
    assert_eq!(host.writes_to("widgets", mark), [""; 0]);
}

#[test]
fn a_plan_whose_inventory_would_not_fit_on_its_parent_is_refused() {
    let children: Vec<Value> = (0..900).map(|index| object("v1", "ConfigMap", &format!("{index:x>240}"))).collect();
    let planned = trimtab_with_input(&["plan", "-f", "-"], bundle("app", children).to_string());
    assert_eq!(planned.code, Some(2));
    assert_names(&planned.stdout, "200 KiB");
}

#[test]
fn a_plugin_file_may_be_as_large_as_the_limit_and_no_larger() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("padded.wasm");
    let inspect = |size: usize| {
        let mut component = std::fs::read(plugin_file("pinned-replicas")).unwrap();
        // A custom section with no name, whose length is a LEB128 of four bytes.
        let length = size - component.len() - 5;
        component.push(0);
        component.extend((0..4).map(|group| (length >> (7 * group)) as u8 & 0x7f | u8::from(group < 3) << 7));
        component.resize(size, 0);
        std::fs::write(&path, component).unwrap();
        trimtab(&["plugin", "inspect", path.to_str().unwrap()])
    };
    assert!(inspect(64 * MIB).success().contains("Deployment"));
    assert_names(&inspect(64 * MIB + 1).failure(), "64 MiB");
}

#[test]
fn children_that_fill_the_inventory_can_all_be_renamed_even_across_a_crash() {
    let (ns, host, proxy) = start_proxied();
    let names = |prefix: &str| (0..450).map(|index| format!("{prefix}{index:0>240}")).collect::<Vec<_>>();
    let app = |prefix| bundle("app", names(prefix).iter().map(|it| object("v1", "ConfigMap", it)).collect::<Vec<_>>());
    ns.deploy(app("old"));
    let mark = host.mark();
    proxy.hold("DELETE", "/configmaps");
    ns.apply(app("new"));
    proxy.wait_held();
    host.kill();
    proxy.release();
    host.start();
    ns.wait_ready("bundle/app");

    let mut stored = ns.names("configmaps");
    stored.retain(|name| name.len() > 240);
    assert!(stored == names("new"), "{} are stored", stored.len());
    let writes = host.writes_to("configmaps", mark);
    assert!(writes[..450].iter().all(|write| write.verb == "patch" && write.name.starts_with("new")));
    assert!(writes[450..].iter().all(|write| write.verb == "delete" && write.name.starts_with("old")));
    host.assert_quiet();
}
