//! `./dev demo`: a short story on a real control plane. Every result is read back from the cluster.

use trimtab_tests::*;

const SAMPLE: &str = "tests/samples/bookshop.yaml";
const STOREFRONT: &str = "deployment/storefront";

fn main() {
    heading("Starting etcd, kube-apiserver and kube-controller-manager, with a stand-in that marks Pods ready");
    let ns = Cluster::start(Options::default()).namespace_named("bookshop");
    command("trimtab run --namespace bookshop --plugins plugins/ &");
    let host = Host::new(&ns).started();
    let manifests = std::fs::read_to_string(repository().join(SAMPLE)).expect(SAMPLE);

    bring_up(&ns, &manifests);
    repair_drift(&ns, &host);
    keep_autoscaled_replicas(&ns, &manifests);
    swap_policy(&ns, &host);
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

fn swap_policy(ns: &Namespace, host: &Host) {
    heading("4. The policy for Deployments is swapped while the host runs: this one pins every count to 3");
    command("cp target/plugins/pinned-replicas.wasm plugins/");
    host.put_plugin("pinned-replicas");
    for deployment in [STOREFRONT, "deployment/catalog"] {
        ns.wait_until(deployment, "3 replicas", |it| {
            it["status"]["replicas"] == 3 && it["status"]["readyReplicas"] == 3
        });
    }
    ns.wait_ready("bundle/bookshop");
    kubectl(ns, "get deployments");
}

fn restart(host: &Host) {
    heading("5. The host restarts, and finds nothing to do");
    let mark = host.mark();
    host.restart();
    show_writes(host, mark);
}

fn apply(ns: &Namespace, manifests: &str) {
    let bundle = trimtab_with_input(&["bundle", "bookshop", "-f", "-"], manifests).success();
    indented(&ns.kubectl(&["apply", "--server-side", "-f", "-"], &bundle).success());
    ns.wait_ready("bundle/bookshop");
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
