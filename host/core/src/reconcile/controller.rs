//! One plugin as the controller of one kind: its workers, and what its last reconciles found.

use super::parent_state::ParentState;
use super::parents::Parents;
use super::queue::{Key, Priority, tenant_of};
use super::rounds::Reconcile;
use super::shared::Shared;
use crate::cache::Subscription;
use crate::model::ObjectRef;
use crate::plan::status::State;
use crate::plugins::contract::Gauge;
use crate::plugins::{CALLS_PER_PLUGIN, Controlled, PluginSet};
use crate::tasks::{Shares, Slot, on_behalf_of, spawn_vital};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tokio::sync::SetOnce;
use tokio_util::task::AbortOnDropHandle;

/// Reconciles at once, not counting those that have stepped aside for something slow. One namespace gets half at most.
/// The API server and etcd spend less on each write when they have many, and each costs the host a connection.
const WORKERS: usize = 96;

/// How many of them plan at once. With more than a plugin has calls, the rest would step aside whenever it waits for a
/// read, and the whole backlog would leave the queue.
const PLANNERS: usize = CALLS_PER_PLUGIN;

/// After this many reconciles, the memory that they have freed is given back once the queue is empty.
const BURST: usize = 256;

pub struct Controller {
    shared: Arc<Shared>,
    parents: Arc<Parents>,
    planners: Arc<Shares>,
    /// The gauges of each parent's last plan.
    gauges: Mutex<HashMap<Key, Vec<Gauge>>>,
    /// Each parent's state, and whether it is deleted and kept by this controller's finalizer.
    standings: Mutex<HashMap<Key, (State, bool)>>,
    states: Mutex<HashMap<Key, ParentState>>,
    first_reconcile: SetOnce<()>,
    /// How many reconciles have ended since freed memory was last given back.
    reconciles: AtomicUsize,
}

/// Stops the controller when it is dropped. Reconciles under way run to their end.
pub struct Handle {
    controller: Arc<Controller>,
    _following: Vec<Subscription>,
    _dispatch: AbortOnDropHandle<()>,
}

impl Controller {
    pub fn start(shared: &Arc<Shared>, name: &str, controlled: &Controlled) -> Handle {
        let parents = Parents::watch(&shared.env.cache, name, controlled);
        shared.board.register(name, &controlled.kind, &parents.queue);
        let following = parents.watches.iter().map(|watch| watch.follow(parents.queue.clone())).collect();
        let (gauges, standings, states, first_reconcile, reconciles) = Default::default();
        let (shared, planners) = (shared.clone(), Shares::new(PLANNERS));
        let controller =
            Arc::new(Self { shared, parents, planners, gauges, standings, states, first_reconcile, reconciles });
        Handle {
            _following: following,
            _dispatch: AbortOnDropHandle::new(spawn_vital(controller.clone().dispatch())),
            controller,
        }
    }

    async fn dispatch(self: Arc<Self>) {
        let workers = Shares::new(WORKERS);
        loop {
            let (key, worker) = self.parents.queue.next(&workers).await;
            if self.shared.env.stop.is_cancelled() {
                return;
            }
            self.shared.work.spawn(on_behalf_of(tenant_of(&key), self.clone().reconcile(key, worker)));
        }
    }

    async fn reconcile(self: Arc<Self>, key: Key, worker: Slot) {
        let state = self.states.lock().remove(&key).unwrap_or_default();
        // Boxed, since a task is as large as its future, and thousands may be waiting on a slow plugin.
        let ended =
            Box::pin(Reconcile::new(&self.shared, &self.parents, &self.planners, &key, state, worker).run()).await;
        set_or_remove(&self.states, &key, ended.state);
        set_or_remove(&self.standings, &key, ended.standing);
        set_or_remove(&self.gauges, &key, Some(ended.gauges).filter(|gauges| !gauges.is_empty()));
        self.parents.queue.done(key, &ended.versions_seen, ended.again_after);
        self.first_reconcile.set(()).ok();
        if self.reconciles.fetch_add(1, Relaxed) >= BURST && self.parents.queue.is_idle() {
            self.reconciles.store(0, Relaxed);
            self.shared.env.budget.return_pages();
        }
    }
}

fn set_or_remove<T>(map: &Mutex<HashMap<Key, T>>, key: &Key, value: Option<T>) {
    match value {
        Some(value) => map.lock().insert(key.clone(), value),
        None => map.lock().remove(key),
    };
}

impl Handle {
    /// Queues every parent whose plan may come out otherwise with these plugins.
    pub fn revisit(&self, plugins: &Arc<PluginSet>) {
        let Controller { shared, parents, states, .. } = &*self.controller;
        for parent in parents.watches.iter().flat_map(|watch| watch.store.list(None, None)) {
            let key = Arc::new(parent.unpack().reference.clone());
            let mut states = states.lock();
            let basis = states.get_mut(&key).and_then(|state| state.basis.as_mut());
            if !basis.is_some_and(|basis| basis.carries_over(plugins, shared.env.term())) {
                parents.queue.add(key, Priority::Backlog, 0);
            }
        }
    }

    pub fn parents(&self) -> &Arc<Parents> {
        &self.controller.parents
    }

    /// Waits for the first list of parents, whether or not it works, and for the lists that a first parent needs.
    pub async fn loaded(&self) {
        for watch in &self.parents().watches {
            watch.ready().await.ok();
        }
        tokio::select! {
            biased;
            _ = self.controller.first_reconcile.wait() => {}
            () = self.idle() => {}
        }
    }

    /// How many parents wait for a reconcile, and how many cannot be deleted yet.
    pub fn backlog(&self) -> (usize, usize) {
        (
            self.parents().queue.depth(),
            self.controller.standings.lock().values().filter(|(_, is_blocked)| *is_blocked).count(),
        )
    }

    pub fn count(&self, state: State) -> usize {
        self.controller.standings.lock().values().filter(|(its, _)| *its == state).count()
    }

    pub fn for_each_gauge(&self, mut visit: impl FnMut(&ObjectRef, &Gauge)) {
        for (parent, gauges) in &*self.controller.gauges.lock() {
            gauges.iter().for_each(|gauge| visit(parent, gauge));
        }
    }

    pub async fn idle(&self) {
        self.parents().queue.idle().await;
    }
}
