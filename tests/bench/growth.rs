//! How Trimtab's cost grows with one parent's children, and with objects that are none of its business.

use crate::table::{Table, median};
use crate::{probe, work};
use trimtab_tests::{objects::*, *};

pub fn measure(table: &mut Table) {
    let ns = work::fresh_namespace();
    let host = Host::new(&ns).cluster_wide().started();
    for (kind, child) in [("ConfigMaps", config_map as fn(&str, &str) -> Value), ("Secrets", secret)] {
        let application = |name: &str, children: usize| {
            let child = |index| child(&format!("{name}-{index}"), &format!("the value of {name}-{index}"));
            work::bundled(name, (0..children).map(child).collect())
        };
        let planning = |children| {
            let input =
                json!({"apiVersion": "v1", "kind": "List", "items": application("planned", children)}).to_string();
            median((0..5).map(|_| {
                let before = probe::cpu_of_children();
                trimtab_with_input(&["plan", "-f", "-"], &input).success();
                probe::cpu_of_children() - before
            }))
        };
        table.relative(&format!("CPU of `plan` for 5,000 {kind} against 500, s"), planning(500), planning(5_000), 12.0);
        let running = |children: usize, rounds: usize| {
            median((0..rounds).map(|round| {
                let before = probe::cpu(&host);
                ns.deploy(application(&format!("{}-{children}-{round}", kind.to_lowercase()), children));
                probe::wait_for_rest(&host);
                probe::cpu(&host) - before
            }))
        };
        table.relative(
            &format!("The host's CPU for 5,000 {kind} against 500, s"),
            running(500, 3),
            running(5_000, 1),
            12.0,
        );
    }

    let ns = work::fresh_namespace();
    let host = Host::new(&ns).cluster_wide().started();
    ns.deploy(bundle("small", config_map("one", "1")));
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
