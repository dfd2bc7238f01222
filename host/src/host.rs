//! A running host: the core's engine, joined to a real cluster.

use crate::plugin_crds::{Converters, FolderCrds};
use crate::probes::Observed;
use parking_lot::Mutex;
use std::collections::HashSet;
use std::sync::Arc;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use trimtab_cluster::lease::Election;
use trimtab_cluster::{Api, Writer};
use trimtab_core::cache::Cache;
use trimtab_core::metrics::Metrics;
use trimtab_core::model::{Retention, limits};
use trimtab_core::plugins::{PluginRegistry, PluginSet};
use trimtab_core::reconcile::{Engine, Environment};
use trimtab_core::tasks::Budget;

/// What the engine, admission and the rollout of Plugins share.
pub struct Host {
    pub api: Arc<Api>,
    pub cache: Arc<Cache>,
    pub writer: Arc<Writer>,
    pub plugins: watch::Receiver<Arc<PluginSet>>,
    pub converters: Converters,
    pub metrics: Arc<Metrics>,
    pub stop: CancellationToken,
    engine: Engine,
    /// The Plugins that the leader runs, and this host cannot.
    lagging: Mutex<HashSet<String>>,
}

impl Host {
    /// Makes a host for the parents in `namespaces`, or in all if that is empty. Without an election it always leads.
    pub fn new(
        api: Arc<Api>,
        namespaces: Vec<String>,
        election: Option<Arc<Election>>,
        registry: &Arc<PluginRegistry>,
        stop: CancellationToken,
    ) -> Arc<Self> {
        let fence = election.clone();
        let writer = Arc::new(Writer::new(api.clone(), move || fence.as_ref().is_none_or(|it| it.is_leader())));
        let (cache, metrics) = (Cache::new(api.clone(), namespaces), Arc::new(Metrics::default()));
        let engine = Engine::new(Environment {
            cache: cache.clone(),
            writes: writer.clone(),
            leadership: election.map(|election| election as _),
            registry: registry.clone(),
            clock: Arc::new(jiff::Timestamp::now),
            http: Some(Arc::new(crate::http::Client::new(writer.clone()))),
            metrics: metrics.clone(),
            budget: Budget::new(limits::RECONCILES_MEMORY, || mimalloc::collect(true)),
            retention: Retention::new(limits::REMEMBERED_MEMORY, limits::REMEMBERED_FEWEST),
            stop: stop.clone(),
        });
        Arc::new(Self {
            api,
            cache,
            writer,
            plugins: registry.follow(),
            converters: Converters::default(),
            metrics,
            stop,
            engine,
            lagging: Mutex::default(),
        })
    }

    /// Reconciles until `stop` is cancelled.
    pub async fn run(&self, crds: &FolderCrds) {
        self.engine.run(async |_| _ = crds.keep().await).await;
    }

    /// Notes whether this host fails to run a Plugin that the leader runs.
    pub fn set_lagging(&self, plugin: &str, is_lagging: bool) {
        let mut lagging = self.lagging.lock();
        lagging.remove(plugin);
        lagging.extend(is_lagging.then(|| plugin.into()));
    }
}

impl Observed for Host {
    /// Whether the engine is ready. A standby must also run all that its leader does, or it holds a rolling update up.
    fn is_ready(&self) -> bool {
        self.engine.is_ready() && (self.writer.may_write() || self.lagging.lock().is_empty())
    }

    fn metrics(&self) -> Result<String, std::fmt::Error> {
        self.metrics.forget_all_but(&self.plugins.borrow());
        self.metrics.encode(self.engine.gauges())
    }
}
