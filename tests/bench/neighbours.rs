//! What one namespace feels of another, and what the heaviest one can make the host use.

use crate::table::{Table, median};
use crate::{probe, work};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use trimtab_tests::{objects::*, *};

/// Enough that no child is edited often enough to count as a fight.
const PARENTS: usize = 101;
const CHART_LIMIT_MB: f64 = 1073.7;

pub fn delay(table: &mut Table) {
    let quiet = work::fresh_namespace();
    work::create_all(&quiet, PARENTS, work::parent);
    let host = Host::new(&quiet).cluster_wide().started();
    probe::wait_for_rest(&host);
    let repairs = || median(work::repairs(&quiet, PARENTS, |count| count < PARENTS));
    let alone = repairs();

    let (large, is_up) = (quiet.cluster.namespace(), AtomicBool::new(false));
    large.apply(work::bundled("large", (0..5_000).map(|index| config_map(&work::name(index), "1")).collect()));
    let beside_large = std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut changes = work::Changes::of(&large, "apis/trimtab.dev/v1alpha1", "bundles");
            changes.until(|parent| parent["status"]["conditions"][0]["status"] == "True");
            is_up.store(true, Relaxed);
        });
        median(work::repairs(&quiet, PARENTS, |_| !is_up.load(Relaxed)))
    });

    let stuck = quiet.cluster.namespace();
    let _webhook = Webhook::silent(&stuck, &["configmaps"]);
    work::create_all(&stuck, 48, work::parent);
    let beside_stuck = repairs();
    host.kill();
    table.relative("Repair delay beside 48 Bundles stuck on a webhook, against alone, ms", alone, beside_stuck, 3.0);
    table.relative("The same beside 5,000 children coming up, ms", alone, beside_large, 10.0);
}

pub fn memory(table: &mut Table) {
    let ns = work::fresh_namespace();
    ns.apply([crd("Sandbag", "Namespaced"), heavy_source("heavy")]);
    ns.list("sandbags");
    let host = Host::new(&ns).cluster_wide().started();
    let before = probe::resident(&host);
    let names = Vec::from_iter((0..16).map(|index| target_of(&ns.apply(bundle_from(&work::name(index), "heavy")))));
    for name in &names {
        ns.wait_field(name, "/status/observedGeneration", 1);
    }
    let peak = host.memory("VmHWM");
    names.iter().for_each(|name| ns.delete(name));
    probe::wait_for_rest(&host);
    table.absolute("Peak memory with 16 Bundles on the heaviest source, MB", None, peak, 0.8 * CHART_LIMIT_MB);
    table.reported("Memory once they are deleted, against before, MB", before, probe::resident(&host));
}
