//! The running host: one controller for each kind that a plugin controls, following the lineup as it changes.
//!
//! ```text
//! watch ─▶ queue ─▶ reconcile: plan ─▶ write ─▶ plan … ─▶ status
//!   ▲                            │
//!   └──── subscribes to reads ───┘
//! ```

mod controller;
mod http;
mod queue;
mod reconcile;
mod setbacks;
mod sweeper;
mod world;

use crate::cluster::{Cache, Writer};
use crate::model::ObjectRef;
use crate::plugins::{Controlled, Lineup, Origin};
use controller::Controller;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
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
    pub lineup: watch::Receiver<Arc<Lineup>>,
    pub stop: CancellationToken,
    /// Read while a hold goes on record, and written while the last hold on an object comes off.
    holds: tokio::sync::RwLock<()>,
    http: http::Client,
    work: TaskTracker,
}

impl Host {
    pub fn new(
        cache: Arc<Cache>,
        writer: Writer,
        lineup: watch::Receiver<Arc<Lineup>>,
        stop: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            cache,
            writer,
            lineup,
            stop,
            holds: Default::default(),
            http: Default::default(),
            work: TaskTracker::new(),
        })
    }

    /// Runs until `stop` is cancelled.
    pub async fn run(self: &Arc<Self>) {
        let mut lineup = self.lineup.clone();
        let mut running = Running::default();
        let follow = async {
            loop {
                let current = lineup.borrow_and_update().clone();
                running.follow(self, &current);
                let catch_up = async {
                    self.install_crds(&current).await;
                    running.idle().await;
                    info!("idle");
                    std::future::pending().await
                };
                tokio::select! {
                    () = catch_up => {}
                    Ok(()) = lineup.changed() => {}
                }
            }
        };
        self.stop.run_until_cancelled(follow).await;
        self.work.close();
        tokio::time::timeout(GRACE, self.work.wait()).await.ok();
    }

    /// A plugin from the folder gets what it asks for, so its CRDs are created where they are missing.
    async fn install_crds(&self, lineup: &Lineup) {
        let plugins = lineup.seats().iter().filter(|seat| seat.origin == Origin::Loaded).flat_map(|seat| &seat.plugin);
        for (plugin, crd) in
            plugins.flat_map(|plugin| plugin.manifest.crds().into_iter().flatten().map(move |crd| (&plugin.name, crd)))
        {
            let Ok(target) = ObjectRef::of(&crd) else { continue };
            if matches!(self.cache.api.get(&target, None).await, Ok(None)) {
                match self.writer.create(&crd).await {
                    Ok(_) => info!(plugin, object = %target, "installed a CRD"),
                    Err(error) => warn!(plugin, object = %target, %error, "cannot install a CRD"),
                }
            }
        }
    }
}

#[derive(Default)]
struct Running {
    controllers: HashMap<(String, Controlled), controller::Handle>,
    sweepers: Vec<sweeper::Handle>,
    conflicts: HashSet<(String, String)>,
}

impl Running {
    fn follow(&mut self, host: &Arc<Host>, lineup: &Lineup) {
        let mut earlier = std::mem::take(&mut self.controllers);
        for (seat, controlled) in lineup.all_controllers() {
            let key = (seat.name.clone(), controlled.clone());
            // Any plugin may be the policy for any parent's children, so every parent is looked at again.
            let kept = earlier.remove(&key).inspect(|controller| controller.revisit());
            self.controllers.insert(key, kept.unwrap_or_else(|| Controller::start(host, &seat.name, controlled)));
        }
        self.sweepers = lineup.seats().iter().flat_map(|seat| Sweeper::start(host, seat)).collect();

        let conflicts: HashSet<_> =
            lineup.conflicts().into_iter().map(|(plugin, message)| (plugin.to_owned(), message)).collect();
        for (plugin, message) in conflicts.difference(&self.conflicts) {
            warn!(plugin, "conflict: {message}");
        }
        self.conflicts = conflicts;
    }

    async fn idle(&self) {
        for controller in self.controllers.values() {
            controller.loaded().await;
        }
        info!("caches are ready");
        for controller in self.controllers.values() {
            controller.idle().await;
        }
    }
}
