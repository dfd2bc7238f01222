//! Trimtab in production: Plugin resources, safe change, replicas and the chart.
//!
//! Every host in a cluster runs every Plugin, so a test that makes one has a control plane to itself.

mod chart;
mod chart_values;
mod git;
mod grants;
mod leadership;
mod load;
mod logins;
mod machines;
mod monitoring;
mod observability;
mod registries;
mod safe_change;
mod signatures;
mod sources;
mod system;

use std::io::{Read, Write};
use std::os::unix::fs::DirBuilderExt;
use trimtab_tests::{objects::*, *};

const POLICY: &str = "plugin/policy";
const ACTIVE: &str = "/status/active/digest";
const REPLICAS: &str = "/spec/replicas";

/// A control plane with no controllers, so no workload on it gets ready.
fn private_namespace() -> Namespace {
    Cluster::start(Options { controllers: false, ..Options::default() }).namespace()
}

fn plugin(name: &str, source: Value) -> Value {
    object("trimtab.dev/v1alpha1", "Plugin", name).with("/spec/source", source)
}

fn policy_from(reference: &str) -> Value {
    plugin("policy", json!({"oci": reference}))
}

fn digest_of(plugin: &str) -> String {
    let sum = std::process::Command::new("sha256sum").arg(plugin_file(plugin)).output().unwrap();
    format!("sha256:{}", String::from_utf8_lossy(&sum.stdout[..64]))
}

fn load(ns: &Namespace, plugin: &str, flags: &[&str]) -> Output {
    ns.trimtab(&[&["plugin", "load", &plugin_file(plugin), "--namespace", &ns.name], flags].concat())
}

fn chart_folder() -> String {
    repository().join("deploy/helm/trimtab").display().to_string()
}

/// What the chart makes of these values, as the release `trimtab` in `trimtab-system`.
#[track_caller]
fn render(values: &Value) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("values.yaml"), values.to_string()).unwrap();
    shell(folder.path(), &format!("helm template trimtab '{}' -n trimtab-system -f values.yaml", chart_folder()))
        .objects()
}

#[track_caller]
fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).expect(kind)
}

/// Events about cluster-scoped objects are in `default`.
#[track_caller]
fn wait_policy_event(ns: &Namespace, part: &str) -> String {
    Namespace { name: "default".into(), cluster: ns.cluster.clone() }.wait_event(POLICY, part)
}

/// Shows which policy is at work: scales a Deployment by hand, and returns the count that it is put back to.
#[track_caller]
fn repaired_count(ns: &Namespace, deployment: &str) -> Value {
    let target = format!("deployment/{deployment}");
    ns.scale(&target, 9);
    ns.wait_until(&target, "to be scaled back", |it| it["spec"]["replicas"] != 9)["spec"]["replicas"].take()
}

/// As in a new Pod, the host has pulled nothing yet. It still shares the compiled plugins, which take long to make.
pub fn with_nothing_pulled(mut host: Host) -> Host {
    let (cache, shared) = (host.plugins.with_file_name("cache"), repository().join("target/compiled-plugins/compiled"));
    for folder in [&shared, &cache] {
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).unwrap();
    }
    std::os::unix::fs::symlink(shared, cache.join("compiled")).unwrap();
    host.env.push(("TRIMTAB_CACHE_DIR".into(), cache.display().to_string()));
    host
}

/// Waits for an answer with this status, and returns its body.
#[track_caller]
fn wait_http(address: &str, path: &str, status: u16) -> String {
    let get = || {
        let (mut stream, mut answer) = (std::net::TcpStream::connect(address)?, String::new());
        stream.set_read_timeout(Some(std::time::Duration::from_secs(10)))?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
        stream.read_to_string(&mut answer).map(|_| answer)
    };
    eventually(&format!("{status} from {path}"), || {
        let answer = get().map_err(|error| error.to_string())?;
        let (head, body) = answer.split_once("\r\n\r\n").unwrap_or_default();
        if head.split(' ').nth(1) == Some(&status.to_string()) { Ok(body.into()) } else { Err(answer) }
    })
}

/// Waits until a series, written as in the scrape, has a value that passes.
#[track_caller]
fn wait_metric(address: &str, series: &str, passes: impl Fn(f64) -> bool) {
    eventually(series, || {
        let scrape = wait_http(address, "/metrics", 200);
        let value = scrape.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok());
        value.filter(|value| passes(*value)).map(drop).ok_or(scrape)
    });
}
