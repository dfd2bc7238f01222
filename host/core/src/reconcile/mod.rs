//! The running host: one controller for each kind that a plugin controls, following the plugin set as it changes.
//!
//! ```text
//! watch ─▶ queue ─▶ reconcile: plan ─▶ write ─▶ plan … ─▶ status
//!   ▲                            │
//!   └──── subscribes to reads ───┘
//! ```

mod controller;
mod dropped;
mod events;
mod freshness;
mod handovers;
mod history;
mod hold_locks;
mod latency;
mod parent_state;
mod parents;
mod queue;
mod rounds;
mod send;
mod shared;
mod sweeper;
mod unplanned;
mod worker;
mod write_backoff;

pub use shared::Environment;

use crate::metrics::Gauges;
use crate::plan::status::State;
use crate::plugins::{Controlled, PluginSet};
use controller::Controller;
use futures::future::join_all;
use parking_lot::Mutex;
use shared::Shared;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use sweeper::Sweeper;
use tracing::{info, warn};

/// How long reconciles may go on after the order to stop. Whatever is cut off, the next host finishes.
const GRACE: Duration = Duration::from_secs(5);

/// Runs a host's controllers.
pub struct Engine {
    shared: Arc<Shared>,
    running: Mutex<Controllers>,
    is_ready: AtomicBool,
}

impl Engine {
    /// Makes an engine that does nothing until it is run.
    pub fn new(env: Environment) -> Self {
        Self { shared: Shared::new(env), running: Mutex::default(), is_ready: false.into() }
    }

    /// Runs until the environment's `stop` is cancelled. It awaits `prepare` for each new plugin set.
    pub async fn run<F: Future<Output = ()>>(&self, prepare: impl Fn(Arc<PluginSet>) -> F) {
        let Shared { env, work, .. } = &*self.shared;
        let mut plugins = env.registry.follow();
        let follow = async {
            loop {
                let current = plugins.borrow_and_update().clone();
                let controllers = self.running.lock().follow(&self.shared, &current);
                let catch_up = async {
                    prepare(current.clone()).await;
                    join_all(controllers.iter().map(|controller| controller.loaded())).await;
                    self.is_ready.store(true, Ordering::Relaxed);
                    info!("caches are ready");
                    join_all(controllers.iter().map(|controller| controller.idle())).await;
                    current.registrations().iter().flat_map(|it| &it.probation).for_each(|it| it.note_all_seen());
                    info!("idle");
                    std::future::pending().await
                };
                tokio::select! {
                    biased;
                    Ok(()) = plugins.changed() => {}
                    () = catch_up => {}
                }
            }
        };
        env.stop.run_until_cancelled(follow).await;
        work.close();
        tokio::time::timeout(GRACE, work.wait()).await.ok();
    }

    /// Whether the parents have been listed once.
    pub fn is_ready(&self) -> bool {
        self.is_ready.load(Ordering::Relaxed)
    }

    /// Measures the queues and the watches.
    pub fn gauges(&self) -> Gauges {
        let mut gauges = Gauges::default();
        gauges.leader.set(self.shared.env.term().is_some().into());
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
        for (kind, (count, age)) in self.shared.env.cache.ages() {
            let labels = [("kind", kind)];
            gauges.watches.get_or_create(&labels).set(count as i64);
            gauges.watch_age.get_or_create(&labels).set(age.as_secs_f64());
        }
        gauges
    }
}

#[derive(Default)]
struct Controllers {
    controllers: BTreeMap<(String, Controlled), Arc<controller::Handle>>,
    sweepers: Vec<sweeper::Handle>,
    /// What has been said about each plugin.
    warnings: HashSet<(String, String)>,
}

impl Controllers {
    fn follow(&mut self, shared: &Arc<Shared>, plugins: &Arc<PluginSet>) -> Vec<Arc<controller::Handle>> {
        let mut earlier = std::mem::take(&mut self.controllers);
        for (registration, controlled) in plugins.all_controllers() {
            let key = (registration.name.clone(), controlled.clone());
            let kept = earlier.remove(&key).inspect(|controller| controller.revisit(plugins));
            self.controllers
                .insert(key, kept.unwrap_or_else(|| Controller::start(shared, &registration.name, controlled).into()));
        }
        *shared.parents.lock() = self.controllers.values().map(|it| it.parents().clone()).collect();
        self.sweepers =
            plugins.registrations().iter().flat_map(|registration| Sweeper::start(shared, registration)).collect();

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
