//! Taking objects over, and letting them go.

use trimtab_tests::{objects::*, *};

const SETTINGS: &str = "configmap/settings";

fn adopting(child: Value) -> Value {
    child.annotated("trimtab.dev/adopt", "true")
}

fn kept(child: Value) -> Value {
    child.annotated("trimtab.dev/on-remove", "keep")
}

#[test]
fn adoption_takes_the_installers_fields_so_that_they_go_and_leaves_everyone_elses() {
    let (ns, host) = start();
    let installers: [(&str, &[&str]); 3] =
        [("created", &["create"]), ("applied", &["apply"]), ("served", &["apply", "--server-side"])];
    let whole = |name| config_map(name, "1").with("/data/later", "dropped");
    let uids = installers.map(|(name, verb)| {
        ns.kubectl(&[verb, &["-f", "-"]].concat(), &whole(name).with("/data/now", "dropped").to_string()).success();
        ns.set(&format!("configmap/{name}"), "/data/theirs", "stays")["metadata"]["uid"].take()
    });
    ns.deploy(bundle("app", installers.map(|(name, _)| adopting(whole(name)))));
    ns.wait_event("bundle/app", "Adopted");
    host.assert_quiet_across_restart();

    ns.deploy(bundle("app", installers.map(|(name, _)| config_map(name, "2"))));
    for ((name, _), uid) in installers.into_iter().zip(uids) {
        let live = ns.get(&format!("configmap/{name}"));
        assert_eq!((&live["data"], &live["metadata"]["uid"]), (&json!({"key": "2", "theirs": "stays"}), &uid));
    }
    ns.delete("bundle/app");
    ns.wait_gone("configmap/applied");
}

#[test]
fn the_child_of_another_controller_is_never_adopted() {
    let (ns, host) = start();
    let uid = ns.apply(service("owner"))["metadata"]["uid"].take();
    let owner = json!([{"apiVersion": "v1", "kind": "Service", "name": "owner", "uid": uid, "controller": true}]);
    let theirs = ns.apply(config_map("settings", "theirs").with("/metadata/ownerReferences", owner));
    let said = ns.deploy_stalled(bundle("app", adopting(config_map("settings", "ours"))));
    assert!(said.starts_with("OwnedByAnother") && said.contains("Service owner"), "{said}");
    host.assert_quiet_across_restart();
    assert_eq!(ns.get(SETTINGS), theirs);
}

#[test]
fn another_parents_kept_child_is_adopted_only_once_that_parent_lets_go() {
    let (ns, host) = start();
    ns.deploy(bundle("old", kept(config_map("settings", "old").with("/data/extra", "old"))));
    let uid = ns.uid(SETTINGS);
    let said = ns.deploy_stalled(bundle("new", adopting(config_map("settings", "new"))));
    assert!(said.starts_with("OwnedByAnother") && said.contains("old"), "{said}");

    ns.delete("bundle/old");
    ns.wait_ready("bundle/new");
    assert_eq!((ns.uid(SETTINGS), ns.field(SETTINGS, "/data")), (uid, json!({"key": "new"})));
    host.assert_quiet_across_restart();
}

#[test]
fn a_kept_child_that_is_dropped_is_left_alone_and_its_parent_can_take_it_back() {
    let (ns, host) = start();
    let with = |settings: Value| bundle("app", [config_map("other", "1"), settings]);
    ns.deploy(with(kept(config_map("settings", "1").with("/data/extra", "1"))));
    let uid = ns.uid(SETTINGS);
    ns.deploy(bundle("app", config_map("other", "1")));
    ns.wait_event("bundle/app", "Released");
    ns.set(SETTINGS, "/data/key", "edited");
    host.assert_quiet_across_restart();
    assert_eq!(ns.field(SETTINGS, "/data"), json!({"key": "edited", "extra": "1"}));

    let said = ns.deploy_stalled(bundle("stranger", config_map("settings", "3")));
    assert!(said.starts_with("AlreadyExists"), "{said}");
    ns.delete("bundle/stranger");
    ns.deploy(with(config_map("settings", "2")));
    assert_eq!((ns.uid(SETTINGS), ns.field(SETTINGS, "/data")), (uid, json!({"key": "2"})));
    host.assert_quiet_across_restart();

    ns.deploy(bundle("app", config_map("other", "1")));
    assert_eq!(ns.find(SETTINGS), None);
}

#[test]
fn a_child_that_is_marked_to_be_kept_later_outlives_a_parent_deleted_with_no_host() {
    let (ns, host) = start();
    ns.deploy(bundle("app", [config_map("settings", "1"), config_map("other", "1")]));
    ns.deploy(bundle("app", [kept(config_map("settings", "1")), config_map("other", "1")]));
    host.stop();
    ns.delete("bundle/app?propagationPolicy=Foreground");
    ns.wait_gone("configmap/other");
    host.start();
    ns.wait_gone("bundle/app");
    assert_eq!(ns.field(SETTINGS, "/data/key"), "1");
    assert_eq!(ns.field(SETTINGS, "/metadata/annotations/trimtab.dev~1owner"), Value::Null);
}

#[test]
fn a_create_only_child_is_adopted_as_it_is_never_updated_made_again_and_pruned() {
    let (ns, host) = start();
    let app = |value| {
        let settings = adopting(config_map("settings", value)).annotated("trimtab.dev/create-only", "true");
        bundle("app", [config_map("other", "1"), settings])
    };
    ns.apply(config_map("settings", "found"));
    ns.deploy(app("1"));
    let mark = host.mark();
    ns.deploy(app("2"));
    host.assert_quiet_across_restart();
    assert_eq!(host.writes_to("configmaps", mark), [""; 0]);
    assert_eq!(ns.field(SETTINGS, "/data/key"), "found");

    ns.delete(SETTINGS);
    ns.wait_field(SETTINGS, "/data/key", "2");
    ns.deploy(bundle("app", config_map("other", "1")));
    assert_eq!(ns.find(SETTINGS), None);
}

#[test]
fn bundle_refuses_a_folder_that_holds_its_own_earlier_output() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, object: &Value| std::fs::write(folder.path().join(name), object.to_string()).unwrap();
    let run = |name| trimtab(&["bundle", name, "-f", folder.path().to_str().unwrap(), "--adopt"]);
    write("login.json", &secret("login", "correct horse"));
    let [chunk, app] = run("app").objects().try_into().unwrap();
    for earlier in [app, chunk] {
        write("output.json", &earlier);
        let said = run("app").failure();
        assert!(said.contains(earlier["metadata"]["name"].as_str().unwrap()), "{said}");
        run("outer").success();
    }
}

#[test]
fn a_bundle_that_lists_itself_neither_adopts_nor_deletes_itself() {
    let (ns, host) = start();
    let plain = bundle("app", config_map("settings", "1"));
    let (uid, mark) = (ns.deploy(plain.clone())["metadata"]["uid"].take(), host.mark());
    let said = ns.deploy_stalled(bundle("app", [config_map("settings", "1"), adopting(plain.clone())]));
    assert!(said.starts_with("InvalidChild"), "{said}");
    host.assert_quiet_across_restart();

    assert_eq!(ns.deploy(plain)["metadata"]["uid"], uid);
    assert_eq!(ns.field("bundle/app", "/metadata/ownerReferences"), Value::Null);
    assert_eq!(host.deletes_since(mark), [""; 0]);
}

#[test]
fn a_bundle_never_adopts_an_ancestor() {
    let (ns, host) = start();
    let nest = |innermost: Vec<Value>| bundle("outer", bundle("middle", bundle("inner", innermost)));
    let settings = config_map("settings", "1");
    let (uid, mark) = (ns.deploy(nest(vec![settings.clone()]))["metadata"]["uid"].take(), host.mark());
    ns.apply(nest(vec![settings.clone(), adopting(bundle("outer", []))]));
    ns.wait_condition("bundle/inner", "Stalled", "True", "InvalidChild");

    assert_eq!(ns.deploy(nest(vec![settings]))["metadata"]["uid"], uid);
    assert_eq!(ns.field("bundle/outer", "/metadata/ownerReferences"), Value::Null);
    assert_eq!(host.deletes_since(mark), [""; 0]);
}
