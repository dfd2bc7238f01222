//! The local control plane behaves enough like a real cluster for the other tests to mean something.

use std::sync::{Arc, LazyLock};
use trimtab_tests::{objects::*, *};

/// Without Trimtab, so that a failure here is the harness's own.
fn namespace() -> Namespace {
    static PLAIN: LazyLock<Arc<Cluster>> = LazyLock::new(|| Cluster::start(Options { crds: false, controllers: true }));
    PLAIN.namespace()
}

#[test]
fn workloads_get_ready_unless_their_image_says_otherwise() {
    let ns = namespace();
    ns.apply([deployment("web", 2), workload("DaemonSet", "agent"), deployment("slow", 1).with_image("unready")]);
    ns.wait_field("deployment/web", "/status/availableReplicas", 2);
    ns.wait_field("daemonset/agent", "/status/numberReady", 1);
    let running = || ns.list("pods?labelSelector=app=slow&fieldSelector=status.phase=Running").pop();
    let pod = eventually("the slow Pod to run", || running().ok_or("none".into()));
    assert_eq!(pod["status"]["conditions"][3]["status"], "False");

    ns.release_pods();
    ns.wait_field("deployment/slow", "/status/availableReplicas", 1);
}

#[test]
fn a_job_succeeds_unless_its_image_says_otherwise() {
    let ns = namespace();
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "task"}]});
    let job =
        |name| object("batch/v1", "Job", name).with("/spec", json!({"backoffLimit": 0, "template": {"spec": pod}}));
    ns.apply([job("good"), job("bad").with_image("failing")]);
    ns.wait_field("job/good", "/status/succeeded", 1);
    ns.wait_field("job/bad", "/status/failed", 1);
}

#[test]
fn a_claim_is_bound_and_grows() {
    let ns = namespace();
    let class = object("storage.k8s.io/v1", "StorageClass", &ns.name).with("/provisioner", "stand-in.trimtab.dev");
    let spec = json!({"storageClassName": ns.name, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claims = json!([{"metadata": {"name": "data"}, "spec": spec}]);
    ns.apply([
        class.with("/allowVolumeExpansion", true),
        workload("StatefulSet", "db").with("/spec/volumeClaimTemplates", claims),
    ]);
    ns.wait_field("statefulset/db", "/status/readyReplicas", 1);
    ns.wait_field("pvc/data-db-0", "/status/phase", "Bound");

    ns.set("pvc/data-db-0", "/spec/resources/requests/storage", "2Gi");
    ns.wait_field("pvc/data-db-0", "/status/capacity/storage", "2Gi");
}

#[test]
fn a_disruption_budget_refuses_an_eviction_until_there_is_room() {
    let ns = namespace();
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}});
    ns.apply([workload("StatefulSet", "db"), object("policy/v1", "PodDisruptionBudget", "db").with("/spec", spec)]);
    ns.wait_field("pdb/db", "/status/currentHealthy", 1);
    let evict = || ns.send("POST", "pod/db-0/eviction", &object("policy/v1", "Eviction", "db-0"));
    assert_eq!(evict().unwrap_err().code, 429);

    ns.scale("statefulset/db", 2);
    ns.wait_field("pdb/db", "/status/disruptionsAllowed", 1);
    let uid = ns.uid("pod/db-0");
    evict().unwrap();
    ns.wait_until("pod/db-0", "to be replaced", |pod| pod["metadata"]["uid"] != uid);
}

#[test]
fn the_garbage_collector_removes_dependents() {
    let ns = namespace();
    ns.apply(workload("StatefulSet", "db"));
    ns.wait_exists("pod/db-0");
    ns.delete("statefulset/db");
    ns.wait_gone("pod/db-0");
}

#[test]
fn objects_accounts_and_the_audit_log_outlast_a_restart_of_the_api_server() {
    let cluster = Cluster::start(Options { crds: false, controllers: false });
    let ns = cluster.namespace();
    ns.apply(config_map("kept", "1"));
    let (account, mark) = (cluster.account(&ns.name, "nobody"), cluster.mark());
    let path = format!("/api/v1/namespaces/{}/configmaps/kept", ns.name);
    let delete = || Api::new(&account.kubeconfig).send("DELETE", &path, &Value::Null).unwrap_err().code;
    assert_eq!(delete(), 403);

    cluster.restart_api_server();
    assert_eq!(delete(), 403);
    assert_eq!(ns.field("configmap/kept", "/data/key"), "1");
    assert_eq!(cluster.requests_since(mark, &account.user), ["delete configmaps/kept"; 2]);
}

#[test]
fn webhooks_change_and_refuse_objects_in_their_namespace_until_they_are_dropped() {
    let [ns, other] = [(); 2].map(|()| Cluster::shared().namespace());
    let hooks = [
        Webhook::mutating(&ns, &["configmaps"], |object| object["data"]["added"] = "1".into()),
        Webhook::denying(&ns, &["secrets"], |object| Some(format!("not {}", object["metadata"]["name"]))),
    ];
    assert_eq!(ns.apply(config_map("first", "1"))["data"], json!({"key": "1", "added": "1"}));
    assert!(ns.try_apply(secret("login", "1")).unwrap_err().message.contains(r#"not "login""#));
    assert_eq!(other.apply([secret("login", "1"), config_map("first", "1")])["data"], json!({"key": "1"}));
    drop(hooks);
    assert_eq!(ns.apply([secret("login", "1"), config_map("second", "1")])["data"], json!({"key": "1"}));
}

#[test]
fn a_restore_of_etcd_undoes_later_writes_and_reuses_their_versions_unless_it_bumps() {
    let cluster = Cluster::start(Options { controllers: false, crds: false });
    let ns = cluster.namespace();
    let version = |object: Value| object["metadata"]["resourceVersion"].as_str().unwrap().parse::<u64>().unwrap();
    let saved = ns.apply(config_map("settings", "saved"));
    let snapshot = cluster.snapshot();
    for bump in [false, true] {
        let undone = (0..100).map(|round| version(ns.apply(config_map("settings", &round.to_string())))).max();
        cluster.restore(&snapshot, bump);
        assert_eq!(ns.get("configmap/settings"), saved);
        assert_eq!(Some(version(ns.apply(config_map("later", "1")))) > undone, bump);
    }
}
