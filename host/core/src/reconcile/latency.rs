//! Tells a write that is slow from an API server that is slow for everything.
//!
//! A parent reports a slow write in its status, which is one more write. A server that is overloaded must not get those.

use crate::tasks::on_behalf_of;
use std::time::Duration;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

/// Nothing counts as slow before this.
const PATIENCE: Duration = Duration::from_secs(3);
/// Nor before it has taken this many times as long as the server's other answers.
const TIMES_USUAL: u32 = 20;

/// How long the API server takes over a read, which no namespace's webhook can hold up.
#[derive(Default)]
pub struct Latency {
    /// When the last probe was answered, and how long it took. It is locked during a probe, so one serves all who wait.
    last: Mutex<Option<(Instant, Duration)>>,
}

impl Latency {
    /// Waits until work that begins now has taken unusually long, beside `probe` and beside a time that the caller knows.
    pub async fn until_unusual<F: Future>(&self, probe: impl Fn() -> F, known: impl Fn() -> Duration) {
        let began = Instant::now();
        loop {
            let since = Instant::now();
            sleep(PATIENCE).await;
            let stands_out = |usual: Duration| began.elapsed() >= usual * TIMES_USUAL;
            if stands_out(known()) && stands_out(self.measured_since(since, &probe).await) {
                return;
            }
        }
    }

    async fn measured_since<F: Future>(&self, since: Instant, probe: impl Fn() -> F) -> Duration {
        let mut last = self.last.lock().await;
        if let Some((_, took)) = last.filter(|(answered, _)| *answered > since) {
            return took;
        }
        let sent = Instant::now();
        // Apart from the namespace's own requests, which may be queued or paused.
        on_behalf_of("", probe()).await;
        last.insert((Instant::now(), sent.elapsed())).1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn seconds_until_unusual(latency: &Latency, probe_ms: u64, known_ms: u64) -> u64 {
        let began = Instant::now();
        latency.until_unusual(|| sleep(Duration::from_millis(probe_ms)), || Duration::from_millis(known_ms)).await;
        began.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn the_slower_the_server_is_for_everything_the_later_one_write_stands_out() {
        assert_eq!(seconds_until_unusual(&Latency::default(), 10, 0).await, 3);
        assert_eq!(seconds_until_unusual(&Latency::default(), 4_000, 0).await, 84);
    }

    #[tokio::test(start_paused = true)]
    async fn one_parents_slow_writes_do_not_keep_another_from_reporting() {
        let latency = Latency::default();
        let both = tokio::join!(seconds_until_unusual(&latency, 10, 1_500), seconds_until_unusual(&latency, 10, 0));
        assert_eq!(both, (30, 3));
    }
}
