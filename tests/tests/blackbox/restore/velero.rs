//! Objects are created again in a fresh control plane, with their old marks and new UIDs.

use super::*;
use std::sync::{Arc, LazyLock};

const WEB: &str = "deployment/web";
const CONTAINER: &str = "/spec/template/spec/containers/0";
/// In Velero's order, in which each controller finds what it would otherwise make.
const KINDS: [&str; 7] = ["secrets", "configmaps", "pods", "replicasets", "deployments", "services", "bundles"];

/// The namespace of the same name in a control plane that has never seen it.
fn afresh(ns: &Namespace) -> Namespace {
    static FRESH: LazyLock<Arc<Cluster>> = LazyLock::new(|| Cluster::start(Options::default()));
    namesake_in(&FRESH, ns)
}

fn namesake_in(cluster: &Arc<Cluster>, ns: &Namespace) -> Namespace {
    let namesake = cluster.namespace_named(&ns.name);
    // Pods need it.
    namesake.apply(object("v1", "ServiceAccount", "default"));
    namesake
}

/// A Bundle with a chunk, waves and a kept child. The next version drops a key, a variable and the Service.
fn shop(is_next: bool) -> Vec<Value> {
    let mut manifests = vec![config_map("settings", "1"), deployment("web", 1), secret("login", "correct horse")];
    manifests.push(kept(config_map("records", "1")));
    if !is_next {
        manifests[0]["data"]["extra"] = "1".into();
        manifests[1].pointer_mut(CONTAINER).unwrap()["env"] = json!([{"name": "DEBUG", "value": "1"}]);
        manifests.push(service("web").annotated("trimtab.dev/wave", "1"));
    }
    let input: String = manifests.iter().map(|manifest| format!("{manifest}\n")).collect();
    trimtab_with_input(&["bundle", "app", "-f", "-"], input).objects()
}

/// Runs a Bundle in which people have left their traces, and backs it up.
fn back_up(file: impl Manifests) -> (Namespace, Backup) {
    let (ns, host) = start();
    ns.deploy(file);
    ns.set(SETTINGS, "/data/theirs", "stays");
    let first_pods = ns.names("pods");
    ns.kubectl(&["rollout", "restart", WEB], "").success();
    ns.wait_gone(&format!("pod/{}", first_pods[0]));
    ns.wait_ready(APP);
    host.settle();
    let backup = Backup::of(&ns, &KINDS);
    (ns, backup)
}

/// Every restored object is still there, no Pod was replaced, and the new parent is the only owner.
#[track_caller]
fn assert_taken_back(ns: &Namespace, host: &Host, restored: &[Value]) {
    let app = ns.wait_ready(APP);
    host.assert_quiet_across_restart();
    for object in restored {
        let live = ns.get(&target_of(object));
        assert_eq!(live["metadata"]["uid"], object["metadata"]["uid"], "{}", target_of(object));
        assert_eq!(live["spec"]["template"], object["spec"]["template"], "{}", target_of(object));
    }
    assert_eq!(ns.names("pods").len(), 1);
    for child in [SETTINGS, WEB] {
        let owners = ns.field(child, "/metadata/ownerReferences");
        assert_eq!((&owners[0]["uid"], &owners[1]), (&app["metadata"]["uid"], &Value::Null), "{child}");
    }
    assert_eq!(host.deletes_since(Mark::default()), [""; 0]);
}

/// The restored parent has its children as fully as the first had: what it drops goes, and what others set stays.
#[track_caller]
fn assert_lives_on(ns: &Namespace) {
    wait_for_the_next_second();
    ns.deploy(shop(true));
    assert_eq!(ns.field(SETTINGS, "/data"), json!({"key": "1", "theirs": "stays"}));
    assert_eq!(ns.field(WEB, &format!("{CONTAINER}/env")), Value::Null);
    assert!(ns.field(WEB, "/spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt").is_string());
    assert_eq!(ns.find("service/web"), None);

    ns.delete(APP);
    [APP, WEB, SETTINGS].into_iter().for_each(|target| ns.wait_gone(target));
    eventually("the Secrets to go", || ns.names("secrets").pop().map_or(Ok(()), Err));
    ns.get("configmap/records");
}

fn assert_survives(how: Restore, is_host_up: bool) {
    let (old, backup) = back_up(shop(false));
    let ns = afresh(&old);
    let host = Host::new(&ns);
    if is_host_up {
        host.start();
    }
    let restored = backup.restore(&ns, how);
    if !is_host_up {
        host.start();
    }
    assert_taken_back(&ns, &host, &restored);
    assert_lives_on(&ns);
}

#[test]
fn a_restored_bundle_takes_its_children_back_and_no_pod_restarts() {
    assert_survives(Restore::default(), true);
}

#[test]
fn children_are_taken_back_without_their_managed_fields() {
    assert_survives(Restore { managed_fields: false, ..Restore::default() }, true);
}

#[test]
fn children_are_taken_back_whose_references_point_at_the_new_parent() {
    assert_survives(Restore { owners: Owners::Repointed, parents_first: true, managed_fields: true }, false);
}

#[test]
fn children_are_taken_back_with_new_references_and_no_managed_fields() {
    assert_survives(Restore { owners: Owners::Repointed, parents_first: false, managed_fields: false }, false);
}

#[test]
fn children_with_stale_references_are_safe_from_the_collector_once_a_host_has_seen_them() {
    let cluster = Cluster::start(Options { controllers: false, ..Options::default() });
    let restores = [true, false].map(|managed_fields| {
        let (old, mut backup) = back_up(bundle("app", [config_map("settings", "1"), deployment("web", 1)]));
        // No host mends the references of these.
        backup.objects.retain(|object| object["kind"] != "Pod" && object["kind"] != "ReplicaSet");
        let ns = namesake_in(&cluster, &old);
        let restored = backup.restore(&ns, Restore { owners: Owners::Stale, parents_first: true, managed_fields });
        let host = Host::new(&ns).started();
        for child in [SETTINGS, WEB] {
            ns.wait_field(child, "/metadata/ownerReferences/0/uid", ns.uid(APP));
        }
        (ns, host, restored)
    });
    cluster.start_controllers();
    restores.iter().for_each(|(ns, host, restored)| assert_taken_back(ns, host, restored));
}

#[test]
fn a_parent_that_is_restored_first_takes_back_a_child_that_arrives_while_it_creates_one() {
    let (old, backup) = back_up(bundle("app", [config_map("settings", "1"), deployment("web", 1)]));
    let ns = afresh(&old);
    let mut host = Host::new(&ns);
    let proxy = Proxy::before(&mut host);
    host.start();
    proxy.hold("PATCH", "/deployments/web");
    let parents = Backup { objects: backup.objects.iter().filter(|it| it["kind"] == "Bundle").cloned().collect() };
    parents.restore(&ns, Restore::default());
    proxy.wait_held();
    let restored = backup.restore(&ns, Restore::default());
    assert!(restored.iter().any(|object| object["kind"] == "Deployment"));
    proxy.release();
    assert_taken_back(&ns, &host, &restored);
}

#[test]
fn a_child_that_was_about_to_be_pruned_at_the_backup_is_pruned_after_the_restore() {
    let (old, host) = start();
    old.deploy(bundle("app", [config_map("settings", "1"), config_map("dropped", "1")]));
    host.stop();
    old.apply(bundle("app", config_map("settings", "1")));
    let ns = afresh(&old);
    Backup::of(&old, &KINDS).restore(&ns, Restore::default());
    let host = Host::new(&ns).started();
    ns.wait_ready(APP);
    assert_eq!(ns.find("configmap/dropped"), None);
    host.assert_quiet_across_restart();
}

#[test]
fn a_restored_child_whose_pruning_waits_goes_with_its_parent() {
    let (old, _host) = start();
    old.deploy(bundle("app", [config_map("settings", "1"), config_map("dropped", "1")]));
    old.deploy_stalled(bundle("app", [config_map("settings", "1"), object("v1", "ConfigMpa", "next")]));
    let ns = afresh(&old);
    Backup::of(&old, &KINDS).restore(&ns, Restore::default());
    let _host = Host::new(&ns).started();
    ns.wait_condition(APP, "Ready", "False", "pruning of");
    ns.delete(APP);
    ns.wait_gone("configmap/dropped");
}

#[test]
fn only_a_namesake_takes_a_child_back_and_only_with_the_authority_to_write_it() {
    let (old, _host) = start();
    let role = object("rbac.authorization.k8s.io/v1", "Role", "reader");
    old.grant("deployer", "RoleBinding", "admin");
    let as_deployer = |name| bundle(name, role.clone()).with("/spec/serviceAccountName", "deployer");
    old.deploy(as_deployer("app"));
    let ns = afresh(&old);
    Backup::of(&old, &["roles"]).restore(&ns, Restore::default());
    let (host, restored) = (Host::new(&ns).started(), ns.get("role/reader"));

    let said = ns.deploy_stalled(bundle("app", role.clone()));
    assert!(said.starts_with("NeedsServiceAccount"), "{said}");
    ns.apply(as_deployer("app"));
    ns.wait_condition(APP, "Ready", "False", "deployer");
    ns.delete(APP);
    ns.wait_gone(APP);
    ns.grant("deployer", "RoleBinding", "admin");
    let said = ns.deploy_stalled(as_deployer("stranger"));
    assert!(said.starts_with("OwnedByAnother"), "{said}");
    host.settle();
    assert_eq!(ns.get("role/reader"), restored);

    ns.deploy(as_deployer("app"));
    assert_eq!(ns.uid("role/reader"), restored["metadata"]["uid"]);
}

#[test]
fn a_restored_secret_that_a_webhook_filled_in_stays_though_its_first_update_fails() {
    let ns = Cluster::shared().namespace();
    let _vault = Webhook::mutating(&ns, &["secrets"], |secret| secret["data"]["key"] = "ZmlsbGVk".into());
    let host = Host::new(&ns).started();
    let login = secret("login", "vault:login").with("/immutable", true);
    ns.deploy(bundle("app", login.clone()));
    host.stop();
    let backup = Backup::of(&ns, &["secrets", "bundles"]);
    ns.delete(APP);
    ns.wait_gone("secret/login");
    backup.restore(&ns, Restore { managed_fields: false, ..Restore::default() });
    let restored = ns.uid("secret/login");

    let is_labelled = |secret: &Value| secret["metadata"]["labels"]["team"].is_string();
    let freeze = Webhook::denying(&ns, &["secrets"], move |secret| is_labelled(secret).then(|| "frozen".into()));
    ns.apply(bundle("app", login.with("/metadata/labels/team", "payments")));
    host.start();
    ns.wait_condition(APP, "Stalled", "True", "frozen");
    drop(freeze);
    ns.wait_ready(APP);
    assert_eq!(ns.uid("secret/login"), restored);
}
