//! `trimtab crds` and `trimtab bundle`, and `trimtab run` where it cannot run.

use trimtab_tests::{objects::*, *};

fn bundle_of(input: &str, flags: &[&str]) -> Output {
    trimtab_with_input(&[&["bundle", "app", "-f", "-"], flags].concat(), input)
}

fn resources(output: Output) -> Vec<Value> {
    let bundle = output.objects().into_iter().find(|object| object["kind"] == "Bundle").unwrap();
    bundle["spec"]["resources"].as_array().unwrap().clone()
}

#[test]
fn the_crds_apply_with_kubectl_and_reject_a_malformed_bundle() {
    let ns = Cluster::start(Options { crds: false, controllers: false }).namespace();
    let applied = ns.kubectl(&["apply", "-f", "-"], &trimtab(&["crds"]).success()).success();
    assert!(applied.contains("bundles.trimtab.dev created"), "{applied}");
    ns.apply(bundle("good", config_map("settings", "1")));
    let refusal = ns.try_apply(bundle("bad", []).with("/spec/resourcesFrom", json!([{}]))).unwrap_err();
    assert!(refusal.message.contains("secretName"), "{refusal:?}");
}

#[test]
fn bundle_wraps_manifests_and_takes_a_namespace_and_an_account() {
    let settings = config_map("settings", "1");
    let printed = bundle_of(&settings.to_string(), &["-n", "shop", "--service-account", "deployer"]).objects();
    let expected =
        bundle("app", settings).with("/metadata/namespace", "shop").with("/spec/serviceAccountName", "deployer");
    assert_eq!(printed, [expected]);
}

#[test]
fn bundle_marks_every_manifest_for_adoption_on_request() {
    let adopted = resources(bundle_of(&config_map("settings", "1").to_string(), &["--adopt"]));
    assert_eq!(adopted, [config_map("settings", "1").annotated("trimtab.dev/adopt", "true")]);
}

#[test]
fn bundle_moves_secrets_out_of_the_bundle() {
    let printed = bundle_of(&secret("database", "hunter2").to_string(), &[]).objects();
    let [source, bundle] = ["Secret", "Bundle"].map(|kind| printed.iter().find(|it| it["kind"] == kind).unwrap());
    assert_eq!(bundle["spec"]["resourcesFrom"], json!([{"secretName": source["metadata"]["name"]}]));
    assert!(!bundle.to_string().contains("database"), "{bundle}");
}

#[test]
fn bundle_reads_the_manifests_of_a_folder_in_the_order_of_their_names() {
    let folder = tempfile::tempdir().unwrap();
    for (file, name) in [("c.yml", "c"), ("a.yaml", "a"), ("b.json", "b"), ("README.md", "ignored")] {
        std::fs::write(folder.path().join(file), config_map(name, "1").to_string()).unwrap();
    }
    let read = resources(trimtab(&["bundle", "app", "-f", folder.path().to_str().unwrap()]));
    assert_eq!(read, ["a", "b", "c"].map(|name| config_map(name, "1")));
}

#[test]
fn bundle_reads_manifests_as_kubectl_does() {
    let plain = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: one}\ndata: {key: one}\n";
    let spellings = [
        format!("\u{feff}{plain}"),
        plain.replace('\n', "\r\n"),
        format!("---\n# a comment\n---\n{plain}---\n"),
        plain.replace("name: one", "name: &anchor one").replace("key: one", "key: *anchor"),
        config_map("one", "one").to_string(),
        json!({"apiVersion": "v1", "kind": "List", "items": [config_map("one", "one")]}).to_string(),
    ];
    for spelling in spellings {
        assert_eq!(resources(bundle_of(&spelling, &[])), [config_map("one", "one")], "{spelling:?}");
    }
    let octal = "{apiVersion: v1, kind: Pod, metadata: {name: one}, spec: {volumes: [{secret: {defaultMode: 0644}}]}}";
    assert_eq!(resources(bundle_of(octal, &[]))[0]["spec"]["volumes"][0]["secret"]["defaultMode"], 420);
}

#[test]
fn text_that_looks_like_another_type_is_still_text_when_kubectl_has_read_the_bundle() {
    let ns = Cluster::shared().namespace();
    let tricky =
        ["yes", "n", "off", "0644", "1e3", "1_000", "0x1f", "null", "~", "", "2001-01-01", " a\n\tb\n\n", "a: #b"];
    let manifests: Vec<Value> =
        tricky.iter().enumerate().map(|(index, text)| config_map(&format!("c{index}"), text)).collect();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": manifests});
    ns.kubectl(&["apply", "--server-side", "-f", "-"], &bundle_of(&list.to_string(), &[]).success()).success();
    assert_eq!(ns.field("bundle/app", "/spec/resources"), list["items"]);
}

#[test]
fn bundle_names_the_file_and_line_of_a_syntax_error() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("broken.yaml"), "apiVersion: v1\nkind: ConfigMap\nmetadata: a: b\n").unwrap();
    let said = trimtab(&["bundle", "app", "-f", folder.path().to_str().unwrap()]).failure();
    assert!(said.contains("broken.yaml") && (said.contains("line 3") || said.contains(":3")), "{said}");
}

#[test]
fn bundle_refuses_a_missing_file_an_empty_input_and_a_manifest_without_a_kind() {
    assert!(trimtab(&["bundle", "app", "-f", "absent.yaml"]).failure().contains("absent.yaml"));
    assert!(bundle_of("", &[]).failure().contains("no manifests"));
    assert!(bundle_of("apiVersion: v1\nmetadata: {name: one}", &[]).failure().contains("kind"));
}

#[test]
fn run_without_a_cluster_says_so() {
    let said = trimtab(&["run"]).failure();
    assert!(said.contains("kubeconfig"), "{said}");
}
