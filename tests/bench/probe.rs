//! What a controller's process uses, from Linux's `/proc`.

use std::{fs, time::Duration};
use trimtab_tests::Host;

/// User and system time of all its threads, in seconds.
pub fn cpu(host: &Host) -> f64 {
    let threads = fs::read_dir(format!("/proc/{}/task", host.pid())).expect("read /proc");
    let nanoseconds = |stat: String| stat.split(' ').next()?.parse::<f64>().ok();
    threads
        .flatten()
        .filter_map(|thread| nanoseconds(fs::read_to_string(thread.path().join("schedstat")).ok()?))
        .sum::<f64>()
        / 1e9
}

/// Resident memory in MB, mapped files included.
pub fn resident(host: &Host) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", host.pid())).expect("read /proc");
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim_end_matches("kB").trim().parse::<f64>().ok());
    kibibytes.expect("VmRSS") * 1024.0 / 1e6
}

/// Waits for a second in which it does next to nothing.
pub fn wait_for_rest(host: &Host) {
    for _ in 0..600 {
        let before = cpu(host);
        std::thread::sleep(Duration::from_secs(1));
        if cpu(host) - before < 0.005 {
            return;
        }
    }
    panic!("the controller never comes to rest");
}
