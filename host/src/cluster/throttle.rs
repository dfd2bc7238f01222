//! When a request may go: the host has only so many under way, and the API server may ask for a pause.

use crate::tasks::{Shares, Slot, Tenant, tenant};
use parking_lot::Mutex;
use std::{collections::HashMap, sync::Arc, time::Duration};
use tokio::time::{Instant, sleep_until};

/// The API server itself asks for 32 seconds at most.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

tokio::task_local! {
    static IS_ON_PARENT: bool;
}

/// Writes to parents have a share apart, so that a parent can say why it waits when its namespace's other requests are stuck.
pub fn in_share_for<F: Future>(is_on_parent: bool, write: F) -> impl Future<Output = F::Output> {
    IS_ON_PARENT.scope(is_on_parent, write)
}

pub struct Throttle {
    slots: Arc<Shares>,
    /// Each tenant has its own, as the server may be limiting one account or one namespace.
    paused_until: Mutex<HashMap<Tenant, Instant>>,
}

impl Throttle {
    pub fn new(requests: usize) -> Self {
        Self { slots: Shares::new(requests), paused_until: Mutex::default() }
    }

    pub(super) async fn turn(&self) -> Slot {
        let is_on_parent = IS_ON_PARENT.try_get().unwrap_or(false);
        let share = if is_on_parent { format!("{}/parents", tenant()).into() } else { tenant() };
        loop {
            self.unpaused().await;
            let slot = self.slots.take(&share).await;
            if !self.is_paused() {
                return slot;
            }
        }
    }

    pub(super) fn pause(&self, time: Duration) {
        let (mut paused, now) = (self.paused_until.lock(), Instant::now());
        paused.retain(|_, until| *until > now);
        let until = paused.entry(tenant()).or_insert(now);
        *until = (now + time.min(LONGEST_PAUSE)).max(*until);
    }

    pub fn is_paused(&self) -> bool {
        self.pause_ends().is_some()
    }

    pub async fn unpaused(&self) {
        while let Some(end) = self.pause_ends() {
            sleep_until(end).await;
        }
    }

    fn pause_ends(&self) -> Option<Instant> {
        self.paused_until.lock().get(&tenant()).copied().filter(|end| *end > Instant::now())
    }
}

/// The header has seconds or, from some proxies, a date.
pub(super) fn retry_after(headers: &http::HeaderMap) -> Option<Duration> {
    let text = headers.get(http::header::RETRY_AFTER)?.to_str().ok()?;
    let by_date = || {
        let date = jiff::fmt::rfc2822::parse(text).ok()?.timestamp();
        date.duration_since(jiff::Timestamp::now()).try_into().ok()
    };
    text.parse().ok().map(Duration::from_secs).or_else(by_date).map(|time| time.min(LONGEST_PAUSE))
}
