//! Tells a write that is slow from an API server that is slow for everything.
//!
//! A parent reports a slow write in its status, which is one more write. A server that is overloaded must not get those.

use parking_lot::Mutex;
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// Nothing counts as slow before this.
const PATIENCE: Duration = Duration::from_secs(3);
/// Nor before it has taken this many times as long as the server's other answers.
const TIMES_USUAL: u32 = 20;

/// How long the API server takes over requests that no child's webhook can hold up.
#[derive(Default)]
pub struct Latency {
    /// When the last one was answered, and how long it took.
    last: Mutex<Option<(Instant, Duration)>>,
    /// Held during a probe, so that one serves all who wait.
    probing: tokio::sync::Mutex<()>,
}

impl Latency {
    /// Sends a request, and notes how long it takes.
    pub async fn measure<T>(&self, request: impl Future<Output = T>) -> T {
        let sent = Instant::now();
        let answer = request.await;
        *self.last.lock() = Some((Instant::now(), sent.elapsed()));
        answer
    }

    /// Waits until work that begins now has taken unusually long. Where no other request shows what is usual, it
    /// measures `probe`.
    pub async fn until_unusual<F: Future>(&self, probe: impl Fn() -> F) {
        let began = Instant::now();
        loop {
            let since = Instant::now();
            sleep(PATIENCE).await;
            let _probing = self.probing.lock().await;
            if self.last.lock().is_none_or(|(answered, _)| answered <= since) {
                self.measure(probe()).await;
            }
            if self.last.lock().is_some_and(|(_, usual)| began.elapsed() >= usual * TIMES_USUAL) {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn seconds_until_unusual(usual: Duration) -> u64 {
        let began = Instant::now();
        Latency::default().until_unusual(|| sleep(usual)).await;
        began.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn the_slower_the_server_is_for_everything_the_later_one_write_stands_out() {
        assert_eq!(seconds_until_unusual(Duration::from_millis(10)).await, 3);
        assert_eq!(seconds_until_unusual(Duration::from_secs(4)).await, 84);
    }
}
