//! One plugin as the controller of one kind: its parents' watches, its queue and its workers.

use super::queue::{Key, Priority, Queue, tenant_of};
use super::{Host, events::Recorded, handovers::Posted, reconcile::Reconcile, write_backoff::WriteBackoff};
use crate::cluster::{Subscription, Watch};
use crate::model::{Kind, Object, ObjectRef, Packed, Reason, names, selector};
use crate::planner::status::State;
use crate::plugins::{Controlled, Verb};
use crate::sandbox::contract::Gauge;
use crate::tasks::{Shares, on_behalf_of, spawn_vital};
use futures::future::join_all;
use parking_lot::Mutex;
use std::collections::{BTreeSet, HashMap};
use std::{sync::Arc, time::Duration};
use tokio::sync::SetOnce;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

/// Reconciles at once, not counting those that have stepped aside for something slow. One namespace gets half at most.
/// The API server and etcd spend less on each write when they have many, and each costs the host a connection.
const WORKERS: usize = 96;
/// How many of them plan at once. With more than a plugin has calls, the rest would step aside whenever it waits for a
/// read, and the whole backlog would leave the queue.
const PLANNERS: usize = crate::sandbox::CALLS_PER_PLUGIN;
/// How long a delete waits for a watch that lags, and for other parents to be planned.
const WATCH_PATIENCE: Duration = Duration::from_secs(2);
const BACKLOG_PATIENCE: Duration = Duration::from_secs(30);

pub struct Controller {
    pub host: Arc<Host>,
    pub name: String,
    pub queue: Arc<Queue>,
    pub planners: Arc<Shares>,
    /// From each parent's last plan.
    pub gauges: Mutex<HashMap<Key, Vec<Gauge>>>,
    /// Each parent's state, and whether it is deleted and kept by this controller's finalizer.
    pub standings: Mutex<HashMap<Key, (State, bool)>>,
    watches: Vec<Arc<Watch>>,
    memories: Mutex<HashMap<Key, Memory>>,
    first_reconcile: SetOnce<()>,
}

/// What is kept about a parent between reconciles. A host can lose it all at any time.
#[derive(Default)]
pub struct Memory {
    pub subscriptions: Box<[Subscription]>,
    /// The last version whose inventory is known to be the right one.
    pub parent: Option<Arc<Packed>>,
    pub marks: Box<[u64]>,
    pub in_order: Box<[u64]>,
    pub backoff: WriteBackoff,
    pub posted: Option<Box<Posted>>,
    pub events: Recorded,
    /// Reconciles in a row that called for a retry.
    pub failures: u32,
    /// The last problem that was logged.
    pub reported: Option<Box<Reason>>,
}

/// Stops the controller when it is dropped. Reconciles under way run to their end.
pub struct Handle {
    controller: Arc<Controller>,
    _following: Vec<Subscription>,
    _dispatch: AbortOnDropHandle<()>,
}

impl Controller {
    pub fn start(host: &Arc<Host>, name: &str, controlled: &Controlled) -> Handle {
        let mut watches = host.cache.watch_served(&controlled.kind, &controlled.selector());
        if !controlled.label_selector.is_empty() {
            // An object that has lost its label may still carry this controller's finalizer.
            watches.extend(host.cache.watch_served(&controlled.kind, &selector::tracked()));
        }
        let queue = Arc::new(Queue::default());
        host.board.register(name, &controlled.kind, &queue);
        let following = watches.iter().map(|watch| watch.follow(queue.clone())).collect();
        let controller = Arc::new(Self {
            host: host.clone(),
            name: name.into(),
            queue,
            planners: Shares::new(PLANNERS),
            gauges: Mutex::default(),
            standings: Mutex::default(),
            watches,
            memories: Mutex::default(),
            first_reconcile: SetOnce::new(),
        });
        Handle {
            _following: following,
            _dispatch: AbortOnDropHandle::new(spawn_vital(controller.clone().dispatch())),
            controller,
        }
    }

    pub fn parent(&self, key: &ObjectRef) -> Option<Arc<Object>> {
        // Hosts with --namespace share a cluster, so none of them can have a cluster-scoped parent to itself.
        if key.namespace.is_none() && !self.host.cache.namespaces.is_empty() {
            return None;
        }
        self.watches.iter().filter_map(|watch| watch.store.get(key)).max_by_key(|parent| parent.packed.version)
    }

    /// Whether the cache shows that a plan for this parent is out of date. `checked` is the last version that did not.
    pub fn has_moved_on(&self, parent: &Object, checked: &mut u64) -> bool {
        let version = self.watches.iter().filter_map(|watch| watch.store.version(&parent.reference)).max();
        if version.is_some_and(|version| version <= *checked) {
            return false;
        }
        let Some(latest) = self.parent(&parent.reference) else { return true };
        *checked = latest.packed.version;
        wishes(&latest) != wishes(parent)
    }

    pub fn is_in_doubt(&self) -> bool {
        self.watches.iter().any(|watch| self.host.cache.is_in_doubt(watch))
    }

    /// Waits until every parent that changed before this one, and might ask for one of its children, has been planned.
    pub async fn wait_for_others(&self, key: &Key, parent: &Object, kinds: &BTreeSet<Kind>) {
        let plugins = self.host.plugins.borrow().clone();
        let may_ask = |name: &str| {
            let versions = plugins.registrations().iter().filter(|it| it.name == name).flat_map(|it| &it.plugin);
            versions.into_iter().any(|it| kinds.iter().any(|kind| it.grants.on(Verb::Manage, kind).next().is_some()))
        };
        let others = Vec::from_iter(self.host.running.lock().controllers.values().map(|it| it.controller.clone()));
        let others = Vec::from_iter(others.into_iter().filter(|other| may_ask(&other.name)));
        if others.is_empty() {
            return;
        }
        // The API server's answer may be ahead of the watch, which brings the earlier changes.
        if let Some(watch) = self.watches.iter().find(|watch| watch.store.get(key).is_some()) {
            timeout(WATCH_PATIENCE, watch.store.reached(parent.packed.version)).await.ok();
        }
        let wait = async {
            join_all(others.iter().flat_map(|other| &other.watches).map(|watch| watch.ready())).await;
            // A parent must not wait for itself, nor two for each other.
            self.queue.planned(key, u64::MAX);
            join_all(others.iter().map(|other| other.queue.barrier())).await
        };
        timeout(BACKLOG_PATIENCE, wait).await.ok();
    }

    async fn dispatch(self: Arc<Self>) {
        let workers = Shares::new(WORKERS);
        loop {
            let (key, worker) = self.queue.next(&workers).await;
            if self.host.stop.is_cancelled() {
                return;
            }
            let this = self.clone();
            self.host.work.spawn(on_behalf_of(tenant_of(&key), async move {
                let memory = this.memories.lock().remove(&key).unwrap_or_default();
                // Boxed, since a task is as large as its future, and thousands may be waiting on a slow plugin.
                let ended = Box::pin(Reconcile::new(&this, &key, memory, worker).run()).await;
                this.memories.lock().extend(ended.memory.map(|memory| (key.clone(), memory)));
                this.queue.done(key, &ended.versions_seen, ended.again_after);
                this.first_reconcile.set(()).ok();
            }));
        }
    }
}

/// What a parent's user can say, without what the host records there.
fn wishes(parent: &Object) -> impl PartialEq + '_ {
    let meta = &parent.meta;
    let is_users =
        |(key, _): &(&String, &String)| !key.starts_with(names::INVENTORY_PREFIX) && *key != names::TRACKED_LABEL;
    let texts = [&meta.labels, &meta.annotations].map(|texts| Vec::from_iter(texts.iter().filter(is_users)));
    (&meta.uid, meta.generation, meta.deletion_timestamp, texts)
}

impl Handle {
    /// Queues every parent.
    pub fn revisit(&self) {
        for parent in self.controller.watches.iter().flat_map(|watch| watch.store.list(None, None)) {
            self.controller.queue.add(Arc::new(parent.unpack().reference.clone()), Priority::Backlog, 0);
        }
    }

    pub fn doubt_plans(&self) {
        self.controller.queue.doubt_plans();
    }

    /// Waits for the first list of parents, whether or not it works, and for the lists that a first parent needs.
    pub async fn loaded(&self) {
        for watch in &self.controller.watches {
            watch.ready().await.ok();
        }
        tokio::select! {
            _ = self.controller.first_reconcile.wait() => {}
            () = self.idle() => {}
        }
    }

    /// How many parents wait for a reconcile, and how many cannot be deleted yet.
    pub fn backlog(&self) -> (usize, usize) {
        (
            self.controller.queue.depth(),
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
        self.controller.queue.idle().await;
    }
}
