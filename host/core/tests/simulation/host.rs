//! A host: the real engine, and a model of how `trimtab run` loads Plugins.

use crate::connection::Connection;
use crate::plugins;
use crate::world::World;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use trimtab_core::cache::{Cache, Watch};
use trimtab_core::model::{Action, Object, ReadError, Retention, Write, limits, names};
use trimtab_core::plugins::{PluginRegistry, Registration};
use trimtab_core::ports::{Lane, Leadership, Writes};
use trimtab_core::reconcile::{Engine, Environment};
use trimtab_core::tasks::Budget;

/// It dies when it is dropped. What it has sent by then may still arrive.
pub struct Host {
    pub connection: Arc<Connection>,
    registry: Arc<PluginRegistry>,
    _task: AbortOnDropHandle<()>,
}

impl Host {
    /// Starts a standby.
    pub fn start(world: &Arc<World>, name: String, may_list_plugins: bool) -> Self {
        let (term, is_dead) = Default::default();
        let connection = Arc::new(Connection { world: world.clone(), name, may_list_plugins, term, is_dead });
        let registry = PluginRegistry::new(vec![plugins::standard(world)]);
        let task = tokio::spawn(run(connection.clone(), registry.clone()));
        Self { connection, registry, _task: AbortOnDropHandle::new(task) }
    }

    pub fn is_leader(&self) -> bool {
        self.connection.term().is_some()
    }

    pub fn set_term(&self, term: Option<u64>) {
        *self.connection.term.lock() = term;
        self.registry.republish();
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.connection.is_dead.store(true, Relaxed);
    }
}

async fn run(connection: Arc<Connection>, registry: Arc<PluginRegistry>) {
    let (cache, stop, world) =
        (Cache::new(connection.clone(), Vec::new()), CancellationToken::new(), &connection.world);
    let _stop_at_death = stop.clone().drop_guard();
    let watch = cache.watch(&names::plugin_kind(), None, None, &Default::default());
    while matches!(watch.ready().await, Err(ReadError::Unavailable(_))) {
        sleep(Duration::from_millis(250)).await;
    }
    registry.set_watch_status(watch.ready().await);
    let engine = Engine::new(Environment {
        cache,
        writes: connection.clone(),
        leadership: Some(connection.clone()),
        registry: registry.clone(),
        clock: Arc::new({
            let world = world.clone();
            move || world.now()
        }),
        http: None,
        metrics: Arc::default(),
        budget: Budget::new(limits::RECONCILES_MEMORY, || ()),
        retention: Retention::new(1 << 20, 0),
        stop,
    });
    let mut loader = Loader { connection: &connection, registry: &registry, running: BTreeMap::new() };
    // A real host waits only so long for its Plugins to load, and goes on without those that no leader has pinned.
    watch.store.list(None, None).iter().for_each(|plugin| loader.run_pinned(&plugin.unpack()));
    tokio::join!(biased; engine.run(|_| async {}), loader.follow(&watch));
}

/// Only a leader tries a Plugin's spec, and pins it in the status. Every host runs what is pinned.
struct Loader<'a> {
    connection: &'a Connection,
    registry: &'a PluginRegistry,
    /// Each Plugin's pinned spec, and what runs for it.
    running: BTreeMap<String, (Value, Option<Registration>)>,
}

impl Loader<'_> {
    async fn follow(&mut self, watch: &Arc<Watch>) {
        let (changed, mut published) = (Arc::new(Notify::new()), self.registry.follow());
        let _following = watch.follow(changed.clone());
        loop {
            let plugins = Vec::from_iter(watch.store.list(None, None).iter().map(|plugin| plugin.unpack()));
            let is_gone = |name: &String, _: &mut _| plugins.iter().all(|plugin| plugin.reference.name != *name);
            self.running.extract_if(.., is_gone).for_each(|(name, _)| self.registry.remove_resource(&name));
            let mut is_done = true;
            for plugin in &plugins {
                sleep(self.connection.world.delay((&self.connection.name, &plugin.reference.name))).await;
                self.run_pinned(plugin);
                is_done &= self.connection.term().is_none() || self.try_spec(plugin).await;
            }
            let news = async {
                tokio::select! {
                    biased;
                    () = changed.notified() => {}
                    _ = published.changed() => {}
                }
            };
            if is_done { news.await } else { timeout(Duration::from_secs(2), news).await.unwrap_or_default() }
        }
    }

    fn run_pinned(&mut self, plugin: &Object) {
        let (name, active) = (&plugin.reference.name, plugin.at("/status/active"));
        let (pinned, registration) = self.running.entry(name.clone()).or_default();
        if *pinned != active {
            *registration = (!active.is_null()).then(|| plugins::guard(&self.connection.world, name, &active));
            *pinned = active;
        }
        self.registry.set_resource(name, registration.clone());
        if *pinned == plugin.at("/spec") {
            self.registry.set_tried(plugin, None);
        }
    }

    /// Returns false if it has to be tried again.
    async fn try_spec(&mut self, plugin: &Arc<Object>) -> bool {
        let spec = plugin.at("/spec");
        if spec["config"]["isBroken"] == true {
            self.registry.set_tried(plugin, Some("it is broken"));
        } else if spec != plugin.at("/status/active") {
            let pin = Write::patch(Action::Status, plugin, json!({"status": {"active": spec}}), "trimtab".into(), "");
            let (Ok(Some(pinned)), _) = self.connection.send(&pin, Lane::Other).await else { return false };
            self.run_pinned(&pinned);
        }
        true
    }
}
