//! The running host: one controller for each kind that a plugin controls, following the plugin set as it changes.
//!
//! ```text
//! watch ─▶ queue ─▶ reconcile: plan ─▶ write ─▶ plan … ─▶ status
//!   ▲                            │
//!   └──── subscribes to reads ───┘
//! ```

mod controller;
mod crds;
mod events;
mod handovers;
mod hold_locks;
mod http;
mod outages;
mod queue;
mod reconcile;
mod send;
mod sweeper;
mod trials;
mod unplanned;
mod world;
mod write_backoff;

pub use queue::backoff;

use crate::cluster::{Cache, Writer};
use crate::model::limits;
use crate::ops::metrics::{Gauges, Metrics};
use crate::ops::server::Observed;
use crate::planner::status::State;
use crate::plugins::{Controlled, PluginSet};
use crate::tasks::Budget;
use controller::Controller;
use futures::future::join_all;
use parking_lot::Mutex;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use sweeper::Sweeper;
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::{info, warn};

/// How long reconciles may go on after the order to stop. Whatever is cut off, the next host finishes.
const GRACE: Duration = Duration::from_secs(5);

/// What every controller shares.
pub struct Host {
    pub cache: Arc<Cache>,
    pub writer: Writer,
    pub plugins: watch::Receiver<Arc<PluginSet>>,
    pub stop: CancellationToken,
    holds: hold_locks::HoldLocks,
    budget: Arc<Budget>,
    board: Arc<handovers::Board>,
    http: http::Client,
    outages: outages::Outages,
    work: TaskTracker,
    pub metrics: Metrics,
    running: Mutex<Controllers>,
    is_ready: AtomicBool,
    /// The Plugins that the leader runs, and this host cannot.
    lagging: Mutex<HashSet<String>>,
}

impl Host {
    pub fn new(
        cache: Arc<Cache>,
        writer: Writer,
        plugins: watch::Receiver<Arc<PluginSet>>,
        stop: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            cache,
            writer,
            plugins,
            stop,
            holds: Default::default(),
            budget: Budget::new(limits::RECONCILES_MEMORY),
            board: Default::default(),
            http: Default::default(),
            outages: Default::default(),
            work: TaskTracker::new(),
            metrics: Metrics::default(),
            running: Mutex::default(),
            is_ready: false.into(),
            lagging: Mutex::default(),
        })
    }

    /// Runs until `stop` is cancelled.
    pub async fn run(self: &Arc<Self>) {
        let mut plugins = self.plugins.clone();
        let follow = async {
            loop {
                let current = plugins.borrow_and_update().clone();
                let controllers = self.running.lock().follow(self, &current);
                let catch_up = async {
                    crds::install(self, &current).await;
                    join_all(controllers.iter().map(|controller| controller.loaded())).await;
                    self.is_ready.store(true, Ordering::Relaxed);
                    info!("caches are ready");
                    join_all(controllers.iter().map(|controller| controller.idle())).await;
                    current.registrations().iter().flat_map(|it| &it.probation).for_each(|it| it.note_all_seen());
                    info!("idle");
                    std::future::pending().await
                };
                tokio::select! {
                    () = catch_up => {}
                    Ok(()) = plugins.changed() => {}
                }
            }
        };
        self.stop.run_until_cancelled(follow).await;
        self.work.close();
        tokio::time::timeout(GRACE, self.work.wait()).await.ok();
    }

    pub fn set_lagging(&self, plugin: &str, is_lagging: bool) {
        let mut lagging = self.lagging.lock();
        lagging.remove(plugin);
        lagging.extend(is_lagging.then(|| plugin.into()));
    }

    fn gauges(&self) -> Gauges {
        let mut gauges = Gauges::default();
        gauges.leader.set(self.writer.may_write().into());
        for ((plugin, controlled), controller) in &self.running.lock().controllers {
            let labels = [("plugin", plugin.clone()), ("kind", controlled.kind.name.clone())];
            let (waiting, blocked) = controller.backlog();
            gauges.queue_depth.get_or_create(&labels).set(waiting as i64);
            gauges.blocked_deletions.get_or_create(&labels).set(blocked as i64);
            for (state, name) in State::NAMED {
                let [plugin, kind] = labels.clone();
                gauges
                    .parents
                    .get_or_create(&[plugin, kind, ("state", name.into())])
                    .set(controller.count(state) as i64);
            }
            controller.for_each_gauge(|parent, gauge| gauges.add_custom(plugin, parent, gauge));
        }
        for (kind, (count, age)) in self.cache.ages() {
            let labels = [("kind", kind)];
            gauges.watches.get_or_create(&labels).set(count as i64);
            gauges.watch_age.get_or_create(&labels).set(age.as_secs_f64());
        }
        gauges
    }
}

impl Observed for Host {
    /// A standby that would do worse than its leader holds a rolling update up.
    fn is_ready(&self) -> bool {
        self.is_ready.load(Ordering::Relaxed) && (self.writer.may_write() || self.lagging.lock().is_empty())
    }

    fn metrics(&self) -> Result<String, std::fmt::Error> {
        self.metrics.encode(self.gauges())
    }
}

#[derive(Default)]
struct Controllers {
    controllers: HashMap<(String, Controlled), Arc<controller::Handle>>,
    sweepers: Vec<sweeper::Handle>,
    /// What has been said about each plugin.
    warnings: HashSet<(String, String)>,
}

impl Controllers {
    fn follow(&mut self, host: &Arc<Host>, plugins: &PluginSet) -> Vec<Arc<controller::Handle>> {
        let mut earlier = std::mem::take(&mut self.controllers);
        for (registration, controlled) in plugins.all_controllers() {
            let key = (registration.name.clone(), controlled.clone());
            // Any plugin may be the policy for any parent's children, so every parent is looked at again.
            let kept = earlier.remove(&key).inspect(|controller| controller.revisit());
            self.controllers
                .insert(key, kept.unwrap_or_else(|| Controller::start(host, &registration.name, controlled).into()));
        }
        self.sweepers =
            plugins.registrations().iter().flat_map(|registration| Sweeper::start(host, registration)).collect();

        let conflicts =
            plugins.conflicts().into_iter().map(|(plugin, message)| (plugin.into(), format!("conflict: {message}")));
        let displacing =
            plugins.registrations().iter().flat_map(|registration| &registration.plugin).filter_map(|plugin| {
                Some((plugin.name.clone(), plugins.displacement(&plugin.manifest.policies, &plugin.digest)?))
            });
        let warnings: HashSet<_> = conflicts.chain(displacing).collect();
        for (plugin, message) in warnings.difference(&self.warnings) {
            warn!(plugin, "{message}");
        }
        self.warnings = warnings;
        self.controllers.values().cloned().collect()
    }
}
