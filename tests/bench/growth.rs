//! How Trimtab's cost grows with one parent's children, and with objects that are none of its business.

use crate::table::{Table, median};
use crate::{probe, work};
use trimtab_tests::{objects::*, *};

pub fn measure(table: &mut Table) {
    let ns = work::fresh_namespace();
    let host = Host::new(&ns).cluster_wide().started();
    let cpu_for = |parent: &str, children: usize| {
        let before = probe::cpu(&host);
        ns.deploy(bundle(
            parent,
            Vec::from_iter((0..children).map(|index| config_map(&format!("{parent}-{index}"), "1"))),
        ));
        probe::wait_for_rest(&host);
        probe::cpu(&host) - before
    };
    let [few, many] =
        [100, 1_000].map(|children| median((0..3).map(|round| cpu_for(&format!("of-{children}-{round}"), children))));
    table.relative("CPU for 1,000 children against 100, ms", few * 1e3, many * 1e3, 12.0);

    let resident_after_restart = || {
        host.restart();
        probe::wait_for_rest(&host);
        probe::resident(&host)
    };
    let before = resident_after_restart();
    work::create_all(&ns, 20_000, |index| config_map(&format!("unrelated-{index}"), &"x".repeat(1024)));
    let while_running = probe::resident(&host);
    table.absolute(
        "Memory that 20,000 unrelated ConfigMaps add, MB",
        None,
        while_running.max(resident_after_restart()) - before,
        5.0,
    );
}
