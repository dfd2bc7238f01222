//! What a controller's process uses, from Linux's `/proc`.

use std::{fs, time::Duration};
use trimtab_tests::Host;

/// User and system time in seconds, also of threads that have ended.
pub fn cpu(host: &Host) -> f64 {
    seconds(&host.pid().to_string(), 11)
}

/// The same for the processes that have compiled its plugins.
pub fn cpu_of_compilers(host: &Host) -> f64 {
    seconds(&host.pid().to_string(), 13)
}

/// The same for this program's children that have ended.
pub fn cpu_of_children() -> f64 {
    seconds("self", 13)
}

/// Two fields after the command's name, in hundredths of a second.
fn seconds(process: &str, first: usize) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).expect("read /proc");
    let fields = stat.rsplit(')').next().expect("a name").split_whitespace().skip(first).take(2);
    fields.map(|ticks| ticks.parse::<f64>().expect("a number")).sum::<f64>() / 100.0
}

pub fn resident(host: &Host) -> f64 {
    host.memory("VmRSS")
}

/// Waits for a second in which it does next to nothing.
pub fn wait_for_rest(host: &Host) {
    for _ in 0..600 {
        let before = cpu(host);
        std::thread::sleep(Duration::from_secs(1));
        if cpu(host) - before < 0.015 {
            return;
        }
    }
    panic!("the controller never comes to rest");
}
