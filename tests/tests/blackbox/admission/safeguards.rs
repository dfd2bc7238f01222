//! What no rule ever sees, and what happens when one cannot answer.

use super::*;

#[test]
fn a_rule_that_refuses_everything_spares_what_the_cluster_and_the_host_need() {
    let ns = Cluster::start(Options { controllers: false, ..Options::default() }).namespace();
    let mut host = Host::new(&ns).cluster_wide().with_admission();
    // A person and the host on one kubeconfig.
    host.account.kubeconfig = ns.cluster.kubeconfig.clone();
    host.start();
    ns.grant("deployer", "RoleBinding", "cluster-admin");
    ns.apply(deployment("web", 1));
    ns.apply(config_map("going", "1").with("/metadata/finalizers", json!(["example.com/slow"])));
    ns.delete("configmap/going");
    let source = |name: &str| secret(name, &config_map(name, "1").to_string());
    for (name, account) in [("own", ""), ("impersonated", "deployer")] {
        let parent = bundle(name, service(name)).with("/spec/resourcesFrom", json!([{"secretName": name}]));
        ns.deploy([source(name), parent.with("/spec/serviceAccountName", account)]);
    }

    let is_a_person = "requester != null && !(desired != null && desired.kind == 'Secret')";
    let never = json!([{"when": is_a_person, "message": "never"}]);
    let spec = admitting(cel("*", "*", json!({"refuse": never, "refuseRemoval": never})), "Fail");
    ns.deploy(plugin_with("never", spec.clone()));
    eventually("the rule", || {
        ns.send("DELETE", "configmap/own?dryRun=All", &Value::Null).err().ok_or("no call".into())
    });
    assert!(ns.try_apply(config_map("mine", "1")).unwrap_err().message.contains("rule never"));

    let home = host.wait_log(&["serving admission"])["exempt"].as_str().unwrap().to_owned();
    for exempt in home.split(',') {
        ns.apply(config_map("mine", "1").with("/metadata/namespace", exempt));
    }
    ns.apply(object("coordination.k8s.io/v1", "Lease", "mine"));
    ns.apply(object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mine"));
    ns.scale(WEB, 3);
    ns.set("configmap/going", "/metadata/finalizers", Value::Null);
    for name in ["own", "impersonated"] {
        ns.apply(secret(name, &config_map(&format!("{name}-2"), "1").to_string()));
        ns.wait_exists(&format!("configmap/{name}-2"));
        ns.wait_gone(&format!("configmap/{name}"));
    }

    host.kill();
    assert!(ns.try_apply(config_map("mine", "1")).unwrap_err().message.contains("failed calling webhook"));
    ns.apply(plugin_with("never", spec.with("/order", 1)));
    let released = ns.trimtab(&["release", "--all"]).success();
    assert_eq!(released.matches("removed the webhooks").count(), 2, "{released}");
    assert!(KINDS.iter().all(|kind| !ns.names(kind).contains(&"trimtab-admission".into())));
    eventually("writes to pass", || ns.try_apply(config_map("mine", "1")).map_err(|refusal| refusal.message));
}

#[test]
fn only_the_claimed_kinds_and_scopes_are_registered_and_a_dead_host_goes_by_each_failure_policy() {
    let strict = admitting(labelling("", "Service"), "Fail").with("/scope/selector/matchLabels/guarded", "true");
    let (ns, host) = start_with(&[
        ("strict", strict),
        ("lax", admitting(labelling("", "Secret"), "Ignore")),
        ("off", labelling("", "ServiceAccount")),
    ]);
    let guarded = service("web").with("/metadata/labels/guarded", "true");
    wait_labelled(&ns, &guarded, true);
    wait_labelled(&ns, &secret("s", "1"), true);
    let registered = configurations(&ns)[0]["webhooks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["rules"][0]["resources"][0].clone())
        .collect::<Vec<_>>();
    assert_eq!(registered, ["secrets", "podtemplates", "services"]);
    host.assert_quiet_across_restart();

    host.kill();
    assert!(dry_run(&ns, &guarded).unwrap_err().message.contains("strict.rule.trimtab.dev"));
    for passing in [secret("s", "1"), service("web")] {
        assert_eq!(dry_run(&ns, &passing).unwrap().pointer(SEEN), None);
    }
    dry_run(&ns.cluster.namespace(), &guarded).unwrap();

    // A host that no longer serves admission takes the webhooks away.
    let mut host = host;
    host.args.truncate(2);
    host.start();
    wait_labelled(&ns, &guarded, false);
}

#[test]
fn a_rule_that_loops_or_breaks_goes_by_its_failure_policy_and_holds_up_no_other_request() {
    let ns = Cluster::shared().namespace();
    let host = Host::new(&ns).with_admission().with_plugin("unruly");
    let settings = json!({"config": {"rule": true}, "limits": {"timeout": "200ms"}});
    host.put_settings("unruly", &admitting(settings.clone(), "Fail"));
    host.start();
    wait_labelled(&ns, &service("web"), true);
    let acting = |act| service("web").annotated("act", act);
    std::thread::scope(|scope| {
        for (act, cause) in
            [("loop", "time limit"), ("panic", "went wrong"), ("rename", "invalid output"), ("snoop", "grant")]
        {
            let ns = &ns;
            scope.spawn(move || {
                let said = dry_run(ns, &acting(act)).unwrap_err().message;
                assert!(said.contains("rule unruly could not answer") && said.contains(cause), "{said}");
            });
        }
        assert!(dry_run(&ns, &service("web")).unwrap().pointer(SEEN).is_some());
    });

    host.put_settings("unruly", &admitting(settings, "Ignore"));
    let applied = ns.kubectl(&["apply", "-f", "-"], &acting("loop").to_string());
    assert!(applied.code == Some(0) && applied.stderr.contains("Warning: rule unruly could not answer"), "{applied:?}");
}
