//! Waiting for a condition.

use std::time::{Duration, Instant};

/// Only a failing test waits this long. It covers the garbage collector, which finds new kinds every 30 s.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);

/// Polls until `check` succeeds, and returns its value. Its error says what it saw instead.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + PATIENCE;
    let mut pause = Duration::from_millis(10);
    loop {
        match check() {
            Ok(value) => return value,
            Err(seen) if Instant::now() > deadline => panic!("gave up waiting for {what}; last seen: {seen}"),
            Err(_) => std::thread::sleep(pause),
        }
        pause = (pause * 3 / 2).min(Duration::from_millis(200));
    }
}

/// Creation times are in whole seconds, so this is what it takes for one object to be younger than another.
pub fn wait_for_the_next_second() {
    let now = || jiff::Timestamp::now().as_second();
    let start = now();
    eventually("the next second", || (now() > start).then_some(()).ok_or("the same one".into()));
}
