//! What the sandbox costs: the time of a call, and the memory of a loaded plugin.

use crate::table::{Table, median};
use crate::{probe, work};
use std::hint::black_box;
use std::path::Path;
use std::time::Instant;
use trimtab_sdk::{Action, testing::Fake};
use trimtab_tests::{objects::*, *};

#[path = "../../plugins/examples/pinned-replicas/src/lib.rs"]
mod native;

const PLUGINS: usize = 50;

pub fn measure(table: &mut Table) {
    let ns = work::fresh_namespace();
    call(table, &ns);
    memory(table, &ns.cluster.namespace());
}

const CHILDREN: usize = 500;

/// The seconds that a policy or a rule takes for a Deployment, from instantiating to dropping the instance, by the
/// host's own metric.
pub fn time_a_call(ns: &Namespace, file: &Path) -> f64 {
    precompile(file);
    let (host, address) = Host::new(ns).listening();
    host.put_file("timed.wasm", std::fs::read(file).expect("read the plugin"));
    host.start();
    ns.apply(bundle("many", Vec::from_iter((0..CHILDREN).map(|index| work::web_server(&work::name(index))))));
    ns.wait_field("bundle/many", "/status/observedGeneration", 1);
    let totals = || {
        probe::wait_for_rest(&host);
        let metrics = scrape(&address);
        ["sum", "count"].map(|part| {
            let name = format!("trimtab_plugin_call_duration_seconds_{part}{{plugin=\"timed\"}} ");
            metrics.lines().find_map(|line| line.strip_prefix(&name)?.parse::<f64>().ok()).expect("the metric")
        })
    };
    median((0..5).map(|round| {
        let before = totals();
        // Other settings make it another plugin, so no call is remembered.
        host.put_settings("timed", &json!({"limits": {"timeout": format!("{}s", round + 2)}}));
        let after = totals();
        (after[0] - before[0]) / (after[1] - before[1])
    }))
}

fn call(table: &mut Table, ns: &Namespace) {
    let sandboxed = time_a_call(ns, plugin_file("pinned-replicas").as_ref());
    let mut live = ns.get(&format!("deployment/{}", work::name(0)));
    live["metadata"].as_object_mut().expect("metadata").remove("managedFields");
    let texts = [work::web_server(&work::name(0)).with("/metadata/namespace", &*ns.name).to_string(), live.to_string()];
    let natively = median((0..5).map(|_| {
        let start = Instant::now();
        (0..CHILDREN).for_each(|_| drop(black_box(call_natively(black_box(&texts)))));
        start.elapsed().as_secs_f64() / CHILDREN as f64
    }));
    table.relative("A policy call against the same code run natively, µs", natively * 1e6, sandboxed * 1e6, 5.0);
}

/// From text to text, as in the sandbox.
fn call_natively(texts: &[String; 2]) -> String {
    let [desired, live] = texts.each_ref().map(|text| serde_json::from_str::<Value>(text).expect("JSON"));
    let Action::Apply(object) =
        Fake::new().decide::<native::PinnedReplicas>(desired, Some(live)).expect("a decision").action
    else {
        panic!("it always applies");
    };
    object.to_string()
}

fn memory(table: &mut Table, ns: &Namespace) {
    let host = Host::new(ns).started();
    let slot = |index: usize| work::web_server(&work::name(index)).with("/metadata/labels/slot", index.to_string());
    ns.apply(bundle("slots", Vec::from_iter((0..PLUGINS).map(slot))));
    let added_by = |load: &dyn Fn()| {
        probe::wait_for_rest(&host);
        let before = probe::resident(&host);
        load();
        probe::wait_for_rest(&host);
        probe::resident(&host) - before
    };
    let many = added_by(&|| {
        for index in 0..PLUGINS {
            let settings = json!({"scope": {"selector": {"matchLabels": {"slot": index.to_string()}}}});
            host.put_file(&format!("slot-{index}.wasm"), never_seen("pinned-replicas"));
            host.put_file(&format!("slot-{index}.yaml"), settings.to_string());
        }
        (0..PLUGINS)
            .for_each(|index| drop(ns.wait_field(&format!("deployment/{}", work::name(index)), "/spec/replicas", 3)));
    });
    table.absolute("Memory for each of 50 Rust plugins in use, MB", None, many / PLUGINS as f64, 1.5);
    let typed = added_by(&|| host.until_idle(|| host.put_file("typed.wasm", never_seen("metrics-cluster"))));
    table.absolute("Memory left by loading a k8s-openapi plugin, MB", None, typed, 10.0);
}

/// With a random custom section, so that it is compiled anew and shares nothing with another copy.
fn never_seen(plugin: &str) -> Vec<u8> {
    let component = std::fs::read(plugin_file(plugin)).expect("read the plugin");
    [&component[..], &[0, 18, 1, b'x'], &rand::random::<[u8; 16]>()].concat()
}
