//! What all the controllers of one host share.

use super::freshness::{Outages, PluginCheck};
use super::handovers::Board;
use super::hold_locks::HoldLocks;
use super::latency::Latency;
use super::parents::Parents;
use crate::cache::Cache;
use crate::metrics::Metrics;
use crate::model::Retention;
use crate::plugins::PluginRegistry;
use crate::ports::{Clock, Http, Leadership, Writes};
use crate::tasks::Budget;
use parking_lot::Mutex;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// What a host gives to its [`Engine`](super::Engine).
pub struct Environment {
    /// The cluster's objects.
    pub cache: Arc<Cache>,
    /// Where writes go.
    pub writes: Arc<dyn Writes>,
    /// The host's election. Without one, the host always leads.
    pub leadership: Option<Arc<dyn Leadership>>,
    /// The plugins.
    pub registry: Arc<PluginRegistry>,
    /// The date.
    pub clock: Arc<dyn Clock>,
    /// Where plugins' HTTP requests go.
    pub http: Option<Arc<dyn Http>>,
    /// Where calls, decisions and writes are counted.
    pub metrics: Arc<Metrics>,
    /// The memory that reconciles may use together.
    pub budget: Arc<Budget>,
    /// How much of their plans parents may remember.
    pub retention: Retention,
    /// Cancelling it stops the engine.
    pub stop: CancellationToken,
}

impl Environment {
    /// Returns None on a standby, and otherwise a number for this time as the leader.
    pub(super) fn term(&self) -> Option<u64> {
        self.leadership.as_ref().map_or(Some(0), |leadership| leadership.term())
    }
}

pub struct Shared {
    pub env: Environment,
    /// The parents of every running controller.
    pub parents: Mutex<Vec<Arc<Parents>>>,
    pub holds: HoldLocks,
    pub board: Arc<Board>,
    pub outages: Outages,
    pub plugin_check: PluginCheck,
    pub latency: Latency,
    /// The reconciles that are under way.
    pub work: TaskTracker,
}

impl Shared {
    pub fn new(env: Environment) -> Arc<Self> {
        let (parents, holds, board, outages, plugin_check, latency, work) = Default::default();
        Arc::new(Self { env, parents, holds, board, outages, plugin_check, latency, work })
    }
}
