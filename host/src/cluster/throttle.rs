//! When a request may go: the host has only so many under way, and the API server may ask for a pause.

use crate::tasks::{Shares, Slot, Tenant, tenant};
use parking_lot::Mutex;
use std::{collections::HashMap, sync::Arc, time::Duration};
use tokio::time::{Instant, sleep};

/// The API server itself asks for 32 seconds at most.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

tokio::task_local! {
    static LANE: Lane;
}

/// Each namespace has two shares, so that a parent can still be planned, and say why it waits, when writes to children
/// are stuck.
#[derive(Clone, Copy)]
pub enum Lane {
    ChildWrites,
    Other,
}

impl Lane {
    pub fn carry<F: Future>(self, requests: F) -> impl Future<Output = F::Output> {
        LANE.scope(self, requests)
    }

    fn current() -> Self {
        LANE.try_get().unwrap_or(Self::Other)
    }

    fn share(self) -> Tenant {
        match self {
            Self::ChildWrites => format!("{}/children", tenant()).into(),
            Self::Other => tenant(),
        }
    }
}

pub struct Throttle {
    slots: Arc<Shares>,
    /// Each share has its own, as the server may be limiting one account or one namespace.
    paused_until: Mutex<HashMap<Tenant, Instant>>,
}

impl Throttle {
    pub fn new(requests: usize) -> Self {
        Self { slots: Shares::new(requests), paused_until: Mutex::default() }
    }

    pub(super) async fn turn(&self) -> Slot {
        let lane = Lane::current();
        loop {
            self.unpaused(lane).await;
            let slot = self.slots.take(&lane.share()).await;
            if self.pause_left(lane).is_none() {
                return slot;
            }
        }
    }

    pub(super) fn pause(&self, time: Duration) {
        let (mut paused, now) = (self.paused_until.lock(), Instant::now());
        paused.retain(|_, until| *until > now);
        let until = paused.entry(Lane::current().share()).or_insert(now);
        *until = (now + time.min(LONGEST_PAUSE)).max(*until);
    }

    pub async fn unpaused(&self, lane: Lane) {
        while let Some(left) = self.pause_left(lane) {
            sleep(left).await;
        }
    }

    pub fn pause_left(&self, lane: Lane) -> Option<Duration> {
        let paused = self.paused_until.lock();
        let until = if paused.is_empty() { None } else { paused.get(&lane.share()) };
        until?.checked_duration_since(Instant::now()).filter(|left| !left.is_zero())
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
