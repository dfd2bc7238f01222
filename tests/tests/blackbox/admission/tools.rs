//! Helm and kubectl beside an autoscaler, on objects that Trimtab does not own.

use super::*;

const IMAGE: &str = "/spec/template/spec/containers/0/image";

fn stage() -> (Namespace, Host) {
    start_with(&[("scaled", json!({"source": {"bundled": "keep-scaled-replicas"}, "admission": {}}))])
}

/// Returns once the host's cache has the autoscaler.
fn autoscale(ns: &Namespace, name: &str) {
    ns.apply(hpa(name));
    let target = format!("deployment/{name}");
    ns.scale(&target, 6);
    eventually("the count to be kept", || {
        let answer = ns.send("PATCH", &format!("{target}?dryRun=All"), &json!({"spec": {"replicas": 1}}));
        answer.ok().filter(|it| it["spec"]["replicas"] == 6).ok_or("it is not".into())
    });
}

#[test]
fn helm_upgrade_keeps_the_autoscalers_count_on_either_side() {
    let (ns, _host) = stage();
    let chart = repository().join("tests/samples/chart").display().to_string();
    // The API server finds a conflict over the field before it calls any webhook.
    for (name, flags) in
        [("client", &["--server-side=false"][..]), ("server", &["--server-side=true", "--force-conflicts"])]
    {
        ns.helm(&[&["install", name, &chart], flags].concat()).success();
        autoscale(&ns, name);
        ns.helm(&[&["upgrade", name, &chart, "--set", "debug=false"], flags].concat()).success();
        let spec = ns.field(&format!("deployment/{name}"), "/spec");
        assert_eq!(
            (&spec["replicas"], &spec["template"]["spec"]["containers"][0]["env"]),
            (&json!(6), &Value::Null),
            "{name}"
        );
    }
}

#[test]
fn kubectl_keeps_the_count_and_its_dry_runs_find_no_drift() {
    let (ns, _host) = stage();
    for (name, flags) in [("client", &[][..]), ("server", &["--server-side", "--force-conflicts"])] {
        let target = format!("deployment/{name}");
        let run = |verb, manifest: &Value| ns.kubectl(&[&[verb, "-f", "-"], flags].concat(), &manifest.to_string());
        run("apply", &deployment(name, 2)).success();
        autoscale(&ns, name);
        // A diff also shows the status changing between its two requests.
        let assert_no_drift = |manifest: &Value| {
            eventually("no drift", || {
                Some(run("diff", manifest)).filter(|it| it.code != Some(0)).map_or(Ok(()), |it| Err(it.stdout))
            })
        };
        assert_no_drift(&deployment(name, 2));
        for manifest in [deployment(name, 2).with_image("app:2"), workload("Deployment", name).with_image("app:3")] {
            run("apply", &manifest).success();
            assert_eq!(
                (ns.field(&target, REPLICAS), Some(&ns.field(&target, IMAGE))),
                (json!(6), manifest.pointer(IMAGE))
            );
            assert_no_drift(&manifest);
        }
    }
    ns.kubectl(&["replace", "-f", "-"], &deployment("client", 2).to_string()).success();
    assert_eq!(ns.field("deployment/client", REPLICAS), 6);
    ns.apply(deployment("unscaled", 5));
    assert_eq!(ns.apply(deployment("unscaled", 2))["spec"]["replicas"], 2);
}
