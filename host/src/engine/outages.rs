//! What has to happen after an outage of the API server, before anything is given up.
//!
//! The server may have come back on a restored etcd. Watches catch up one by one, and until all have, a parent can be
//! planned from a mix of two histories. It may then fail to ask for a child that its owner is about to prune.

use super::Host;
use std::time::{Duration, Instant};
use tokio::sync::Mutex;

/// By then every watch that works has been renewed.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(100);

/// When the host last caught up with an outage.
#[derive(Default)]
pub struct Outages(Mutex<Option<Instant>>);

impl Outages {
    /// Waits until the watches have caught up, and has barriers wait for the parents that this has woken.
    /// Returns whether a plan that began at that moment is from before.
    pub async fn wait_out(&self, host: &Host, plan_began: Instant) -> bool {
        let mut caught_up = self.0.lock().await;
        if let Some(outage) = host.cache.last_outage().filter(|outage| caught_up.is_none_or(|it| it < *outage)) {
            while outage.elapsed() < PATIENCE && !host.cache.has_heard_all_since(outage) {
                tokio::time::sleep(POLL).await;
            }
            host.running.lock().controllers.values().for_each(|controller| controller.doubt_plans());
            *caught_up = Some(Instant::now());
        }
        caught_up.is_some_and(|it| plan_began < it)
    }
}
