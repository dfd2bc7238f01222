//! Lets the API server's answers gather while it has many requests to work on.
//!
//! A host that wakes for each answer finds the processor's caches cold every time, and that costs more than the work.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// With fewer requests under way, someone may be waiting for a single one.
const BUSY: u64 = 16;
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// The requests of this process.
pub static PACE: Pace = Pace::new();

pub struct Pace {
    under_way: AtomicU64,
    /// A moving average of the time that a request takes.
    usual_micros: AtomicU64,
}

/// Counts until it is dropped.
pub(super) struct UnderWay<'a> {
    pace: &'a Pace,
    start: Instant,
}

impl Pace {
    const fn new() -> Self {
        Self { under_way: AtomicU64::new(0), usual_micros: AtomicU64::new(0) }
    }

    pub(super) fn request(&self) -> UnderWay<'_> {
        self.under_way.fetch_add(1, Relaxed);
        UnderWay { pace: self, start: Instant::now() }
    }

    /// How long an idle thread should wait before it looks for answers. It is a small part of what a request takes, so
    /// that the server does not run out of work.
    pub fn pause(&self) -> Duration {
        let is_busy = self.under_way.load(Relaxed) >= BUSY;
        let usual = Duration::from_micros(self.usual_micros.load(Relaxed));
        if is_busy { LONGEST_PAUSE.min(usual / 3) } else { Duration::ZERO }
    }

    fn note(&self, took: Duration) {
        let usual = self.usual_micros.load(Relaxed);
        self.usual_micros.store(usual - usual / 16 + took.as_micros() as u64 / 16, Relaxed);
    }
}

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        self.pace.under_way.fetch_sub(1, Relaxed);
        self.pace.note(self.start.elapsed());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn there_is_a_pause_only_while_many_requests_are_under_way_and_it_stays_short() {
        let pace = Pace::new();
        let mut requests = Vec::from_iter((0..BUSY).map(|_| pace.request()));
        (0..200).for_each(|_| pace.note(Duration::from_millis(6)));
        assert!((1_900..=2_010).contains(&pace.pause().as_micros()), "{:?}", pace.pause());
        pace.note(Duration::from_secs(40));
        assert_eq!(pace.pause(), LONGEST_PAUSE);
        requests.pop();
        assert_eq!(pace.pause(), Duration::ZERO);
    }
}
