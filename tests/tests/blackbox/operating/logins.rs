//! How the host signs in.

use super::*;

#[test]
fn the_groups_that_a_kubeconfig_acts_as_are_not_given_to_a_bundles_account() {
    let ns = Cluster::shared().namespace();
    let host = Host::new(&ns);
    host.account.sign_in_by(json!({"token": host.account.token(), "as": "boss", "as-groups": ["system:masters"]}));
    host.start();
    ns.deploy(bundle("plain", config_map("plain", "1")));
    ns.grant("viewer", "RoleBinding", "view");
    ns.apply(bundle("app", config_map("settings", "1")).with("/spec/serviceAccountName", "viewer"));
    ns.wait_condition("bundle/app", "Ready", "False", "forbidden");
    assert_eq!(ns.find("configmap/settings"), None);
}

#[test]
fn a_refused_token_is_got_again_from_its_program_or_its_file() {
    let namespaces = [(); 2].map(|()| Cluster::shared().namespace());
    let hosts = namespaces.each_ref().map(Host::new);
    let files = hosts.each_ref().map(|host| host.plugins.with_file_name("token"));
    let store = |index: usize, account: &Account| std::fs::write(&files[index], account.token() + "\n").unwrap();
    let script = r#"printf '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}' $(cat "$0")"#;
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never", "command": "sh", "args": ["-c", script, files[0]]});
    let users = [json!({"exec": exec}), json!({"tokenFile": files[1]})];
    let mut revoked = Vec::new();
    for (index, ns) in namespaces.iter().enumerate() {
        let [first, second] = ["first", "second"].map(|name| {
            ns.grant(name, "ClusterRoleBinding", "cluster-admin");
            ns.cluster.account(&ns.name, name)
        });
        store(index, &first);
        hosts[index].account.sign_in_by(users[index].clone());
        hosts[index].start();
        ns.deploy(bundle("app", config_map("settings", "1")));
        store(index, &second);
        ns.delete("serviceaccount/first");
        revoked.push(Api::new(&first.kubeconfig));
    }
    for (ns, api) in namespaces.iter().zip(revoked) {
        eventually("the old token to be refused", || {
            api.send("GET", "/api", &Value::Null).err().ok_or("it works".into())
        });
        ns.deploy(bundle("app", config_map("settings", "2")));
    }
}
