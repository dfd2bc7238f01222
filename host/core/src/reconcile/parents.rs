//! The parents of one controller: their watches, and the queue that those fill.

use super::queue::Queue;
use crate::cache::{Cache, Watch};
use crate::model::{Object, ObjectRef, names, selector};
use crate::plugins::Controlled;
use std::sync::Arc;

pub struct Parents {
    /// The name of their controller.
    pub controller: String,
    pub queue: Arc<Queue>,
    pub watches: Vec<Arc<Watch>>,
    cache: Arc<Cache>,
}

impl Parents {
    pub fn watch(cache: &Arc<Cache>, controller: &str, controlled: &Controlled) -> Arc<Self> {
        let mut watches = cache.watch_served(&controlled.kind, &controlled.selector());
        if !controlled.label_selector.is_empty() {
            // An object that has lost its label may still carry this controller's finalizer.
            watches.extend(cache.watch_served(&controlled.kind, &selector::tracked()));
        }
        Arc::new(Self { controller: controller.into(), queue: Arc::default(), watches, cache: cache.clone() })
    }

    /// Reads a parent from the cache.
    pub fn get(&self, key: &ObjectRef) -> Option<Arc<Object>> {
        // Hosts with --namespace share a cluster, so none of them can have a cluster-scoped parent to itself.
        if key.namespace.is_none() && !self.cache.namespaces.is_empty() {
            return None;
        }
        self.watches.iter().filter_map(|watch| watch.store.get(key)).max_by_key(|parent| parent.packed.version)
    }

    /// Whether the cache shows that a plan for this parent is out of date. `checked` is the last version that did not.
    pub fn has_moved_on(&self, parent: &Object, checked: &mut u64) -> bool {
        let version =
            self.watches.iter().filter_map(|watch| Some(watch.store.packed(&parent.reference)?.version)).max();
        if version.is_some_and(|version| version <= *checked) {
            return false;
        }
        let Some(latest) = self.get(&parent.reference) else { return true };
        *checked = latest.packed.version;
        user_controlled_fields(&latest) != user_controlled_fields(parent)
    }
}

/// Returns what a parent's user can set, without what the host records there.
fn user_controlled_fields(parent: &Object) -> impl PartialEq + '_ {
    let meta = &parent.meta;
    let is_users =
        |(key, _): &(&String, &String)| !key.starts_with(names::INVENTORY_PREFIX) && *key != names::TRACKED_LABEL;
    let texts = [&meta.labels, &meta.annotations].map(|texts| Vec::from_iter(texts.iter().filter(is_users)));
    (&meta.uid, meta.generation, meta.deletion_timestamp, texts)
}
