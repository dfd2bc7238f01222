//! `./dev demo`: a short story on a real control plane. Every result is read back from the cluster.

use trimtab_tests::*;

const SAMPLE: &str = "tests/samples/bookshop.yaml";
const STOREFRONT: &str = "deployment/storefront";

fn main() {
    heading("Starting etcd, kube-apiserver and kube-controller-manager, with a stand-in that marks Pods ready");
    let ns = Cluster::start(Options::default()).namespace_named("bookshop");
    command("trimtab run --namespace bookshop --plugins plugins/ --admission-listen ADDR --admission-url URL &");
    let host = Host::new(&ns).with_admission().started();
    let manifests = std::fs::read_to_string(repository().join(SAMPLE)).expect(SAMPLE);

    bring_up(&ns, &manifests);
    repair_drift(&ns, &host);
    keep_autoscaled_replicas(&ns, &manifests);
    add_rule(&ns, &host);
    admit(&ns, &host);
    audit(&ns);
    guard(&ns, &manifests);
    restart(&host);

    host.stop();
    heading("Done. `./dev cluster` keeps such a cluster up for your own experiments.");
}

fn bring_up(ns: &Namespace, manifests: &str) {
    heading("1. An application comes up");
    command(&format!("trimtab bundle bookshop -f {SAMPLE} | kubectl apply --server-side -f -"));
    apply(ns, manifests);
    kubectl(ns, "get bundles");
    kubectl(ns, "get deployments");
}

fn repair_drift(ns: &Namespace, host: &Host) {
    heading("2. Someone edits a ConfigMap by hand, and Trimtab puts it back");
    let mark = host.mark();
    kubectl(ns, r#"patch configmap settings -p {"data":{"currency":"XXX"}}"#);
    let settings = ns.wait_field("configmap/settings", "/data/currency", "EUR");
    result(&format!("The currency is {} again.", settings["data"]["currency"]));
    show_writes(host, mark);
}

fn keep_autoscaled_replicas(ns: &Namespace, manifests: &str) {
    heading("3. The storefront is scaled as its autoscaler would, and a new release leaves that count alone");
    kubectl(ns, "scale deployment storefront --replicas=5");
    command(&format!("sed s/:1.0/:1.1/ {SAMPLE} | trimtab bundle bookshop -f - | kubectl apply --server-side -f -"));
    apply(ns, &manifests.replace(":1.0", ":1.1"));
    let image = ns.field(STOREFRONT, "/spec/template/spec/containers/0/image");
    let replicas = ns.field(STOREFRONT, "/spec/replicas");
    assert_eq!(replicas, 5);
    result(&format!("It runs {image} with {replicas} replicas, though the manifest says 2."));
}

fn add_rule(ns: &Namespace, host: &Host) {
    heading("4. A rule of two lines is added while the host runs: no Deployment has fewer than 2 replicas");
    command("cp target/plugins/at-least-two.wasm plugins/");
    host.put_plugin("at-least-two");
    ns.wait_field("deployment/catalog", "/status/readyReplicas", 2);
    ns.wait_ready("bundle/bookshop");
    kubectl(ns, "get deployments");
    assert_eq!(ns.field(STOREFRONT, "/spec/replicas"), 5);
    result("The catalog has 2. The standard policy still holds, so the storefront keeps its autoscaler's 5.");
}

fn admit(ns: &Namespace, host: &Host) {
    heading("5. A bundled rule keeps an autoscaler's count on a Deployment that Trimtab does not own");
    let (settings, manifest) =
        (json!({"source": {"bundled": "keep-scaled-replicas"}, "admission": {}}), objects::deployment("reviews", 2));
    ns.apply(objects::hpa("reviews"));
    ns.kubectl(&["apply", "-f", "-"], &manifest.to_string()).success();
    command(&format!("echo '{settings}' > plugins/scaled.yaml"));
    host.put_settings("scaled", &settings);
    kubectl(ns, "scale deployment reviews --replicas=6");
    let apply = |flags: &[&str]| {
        ns.kubectl(&[&["apply", "-f", "-", "-o", "jsonpath={.spec.replicas}"], flags].concat(), &manifest.to_string())
            .success()
    };
    eventually("the webhook", || {
        (apply(&["--dry-run=server"]) == "6").then_some(()).ok_or("it is not called yet".into())
    });
    command("kubectl apply -f reviews.yaml");
    result(&format!("It has {} replicas, though the manifest says 2.", apply(&[])));
}

fn audit(ns: &Namespace) {
    heading("6. Before a new rule is enforced, an audit shows which objects would break it");
    let when = "object.spec.template.spec.containers.exists(c, !has(c.readinessProbe))";
    let rule =
        objects::cel("apps", "Deployment", json!({"refuse": [{"when": when, "message": "it has no readiness probe"}]}));
    let folder = tempfile::tempdir().expect("a folder");
    let file = folder.path().join("probes.yaml");
    std::fs::write(&file, rule.to_string()).expect("write the rule");
    command(&format!("echo '{rule}' > probes.yaml"));
    command("trimtab audit --cluster -n bookshop --plugin probes.yaml");
    let audit = ns.trimtab(&["audit", "--cluster", "-n", &ns.name, "--plugin", file.to_str().expect("a path")]);
    assert_eq!(audit.code, Some(1), "{audit:?}");
    indented(&audit.stdout);
}

fn guard(ns: &Namespace, manifests: &str) {
    heading("7. A rule guards the database's password, and a release that drops it by mistake cannot delete it");
    let refusal =
        json!([{"when": "live.metadata.name == 'database'", "message": "it has the only copy of the password"}]);
    let plugin = objects::plugin_with("keep-password", objects::cel("", "Secret", json!({"refuseRemoval": refusal})));
    command(&format!("echo '{plugin}' | kubectl apply -f -"));
    ns.deploy(plugin);
    let (uid, current) = (ns.uid("secret/database"), manifests.replace(":1.0", ":1.1"));
    let without = Vec::from_iter(current.split("---\n").filter(|manifest| !manifest.contains("kind: Secret")));
    command("trimtab bundle bookshop -f without-the-secret.yaml | kubectl apply --server-side -f -");
    send(ns, &without.join("---\n"));
    result(&format!("The Bundle says: {}", ns.wait_condition("bundle/bookshop", "Stalled", "True", "only copy")));
    kubectl(ns, "get secrets");
    apply(ns, &current);
    assert_eq!(ns.uid("secret/database"), uid);
    result("With the Secret back in its manifests, the Bundle is Ready again. Nothing was lost.");
}

fn restart(host: &Host) {
    heading("8. The host restarts, and finds nothing to do");
    let mark = host.mark();
    host.restart();
    show_writes(host, mark);
}

fn apply(ns: &Namespace, manifests: &str) {
    send(ns, manifests);
    ns.wait_ready("bundle/bookshop");
}

fn send(ns: &Namespace, manifests: &str) {
    let bundle = trimtab_with_input(&["bundle", "bookshop", "-f", "-"], manifests).success();
    indented(&ns.kubectl(&["apply", "--server-side", "-f", "-"], &bundle).success());
}

fn kubectl(ns: &Namespace, line: &str) {
    let args: Vec<&str> = line.split(' ').collect();
    let quoted: Vec<String> =
        args.iter().map(|arg| if arg.contains('"') { format!("'{arg}'") } else { arg.to_string() }).collect();
    command(&format!("kubectl {}", quoted.join(" ")));
    indented(&ns.kubectl(&args, "").success());
}

fn show_writes(host: &Host, mark: Mark) {
    let writes = host.writes_since(mark);
    result(&format!("Writes by the host, in the API server's audit log: {}", writes.len()));
    for write in writes {
        indented(&write.to_string());
    }
}

fn heading(text: &str) {
    println!("\n{text}");
}

fn command(line: &str) {
    println!("  $ {line}");
}

fn result(text: &str) {
    println!("  => {text}");
}

fn indented(text: &str) {
    text.lines().for_each(|line| println!("     {line}"));
}
