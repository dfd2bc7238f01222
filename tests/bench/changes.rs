//! What a small change costs beside much that stays the same, and what a slow API server costs.

use crate::table::{ROUNDS, Table, median};
use crate::{probe, work};
use std::time::Duration;
use trimtab_tests::{objects::*, *};

pub fn measure(table: &mut Table) {
    let ns = work::fresh_namespace();
    let (host, address) = Host::new(&ns).cluster_wide().listening();
    host.start();
    let deploy = |name: &str, children: usize| {
        ns.deploy(work::bundled(name, (0..children).map(|it| config_map(&format!("{name}-{it}"), "1")).collect()));
        probe::wait_for_rest(&host);
    };
    let repair = |child: &str| {
        ns.set(child, "/data/key", "edited");
        ns.wait_field(child, "/data/key", "1");
    };
    let added_by = |figure: &dyn Fn() -> f64, change: &dyn Fn()| {
        let before = figure();
        change();
        probe::wait_for_rest(&host);
        figure() - before
    };
    let (calls, cpu) = (|| plugin_calls(&address, "") as f64, || probe::cpu(&host) * 1e3);

    deploy("medium", 500);
    let for_repair = added_by(&calls, &|| repair("configmap/medium-250"));
    table.absolute("Plugin calls to repair one of 500 children", None, for_repair, 10.0);
    let rule = cel("apps", "Deployment", json!({"refuse": [{"when": "desired.spec.replicas > 9", "message": "no"}]}));
    let for_rule = added_by(&calls, &|| drop(ns.deploy(plugin_with("other-kind", rule.clone()))));
    table.absolute("Plugin calls to load a rule for another kind", None, for_rule, 10.0);

    deploy("large", 5_000);
    let repairs = (0..=ROUNDS).map(|round| added_by(&cpu, &|| repair(&format!("configmap/large-{round}"))));
    let repairs = Vec::from_iter(repairs);
    eprintln!("    {repairs:.0?} ms");
    table.unrated("CPU to repair one of 5,000 children, ms", median(repairs[1..].iter().copied()));
    table.unrated("The same, the first time after the parent has changed, ms", repairs[0]);
}

pub fn slow_server(table: &mut Table) {
    const PARENTS: usize = 100;
    let ns = work::fresh_namespace();
    let mut host = Host::new(&ns).cluster_wide();
    let proxy = Proxy::before(&mut host);
    host.start();
    proxy.delay_all(Duration::from_secs(4));
    let mut changes = work::Changes::of(&ns, "apis/trimtab.dev/v1alpha1", "bundles");
    work::create_all(&ns, PARENTS, work::parent);
    let mut done = std::collections::HashSet::new();
    changes.until(|parent| {
        done.extend((parent["status"]["children"]["total"] == 3).then(|| parent["metadata"]["name"].to_string()));
        done.len() == PARENTS
    });
    probe::wait_for_rest(&host);
    let writes = proxy.arrivals(&["PATCH ", "/bundles/", "/status"]).len() as f64 / PARENTS as f64;
    table.absolute("Status writes a parent, with every request delayed by 4 s", None, writes, 1.1);
}
