//! The cluster as a rule reads it during a request. No parent keeps these watches running, so this does.

use crate::cluster::{Reader, Watch};
use crate::engine::Host;
use crate::model::{Found, Kind, KindInfo, Object, ObjectRef, Query, ReadError};
use crate::planner::{CallReport, World};
use crate::plugins::{Registration, Verb};
use async_trait::async_trait;
use kube::core::Selector;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Notify;

/// How long a watch outlives its last use, and how many may.
const IDLE: Duration = Duration::from_secs(600);
const MOST: usize = 256;

pub struct Warmth {
    pub host: Arc<Host>,
    /// By address, each with when it was last needed.
    watches: Mutex<HashMap<usize, (Arc<Watch>, Instant)>>,
}

impl Warmth {
    pub const PERIOD: Duration = Duration::from_secs(60);

    pub fn new(host: &Arc<Host>) -> Arc<Self> {
        Arc::new(Self { host: host.clone(), watches: Mutex::default() })
    }

    /// Watches what these rules may read before any request asks for it, and lets idle watches go. Secrets and
    /// wildcards could be most of the cluster, so they are watched only as they are read.
    pub async fn tend(&self, rules: &[&Registration]) {
        let cache = &self.host.cache;
        let grants = rules.iter().flat_map(|rule| &rule.plugin).flat_map(|plugin| &plugin.grants.0);
        let read = grants.filter(|grant| grant.verbs.contains(&Verb::Read)).flat_map(|grant| grant.targets());
        let read = Vec::from_iter(read.filter(|(group, kind)| *group != "*" && !matches!(*kind, "*" | "Secret")));
        for (group, kind) in read {
            if let Ok(kind) = cache.api.preferred_version(group, kind).await {
                self.keep(cache.watch_served(&kind, &Selector::default()));
            }
        }
        if rules.iter().any(|rule| !rule.scope.namespaces.selects_all()) {
            self.keep([cache.watch(&Kind::new("v1", "Namespace"), None, None, &Selector::default())]);
        }
        self.watches.lock().retain(|_, (_, needed)| needed.elapsed() < IDLE);
    }

    fn keep(&self, needed: impl IntoIterator<Item = Arc<Watch>>) {
        let mut watches = self.watches.lock();
        for watch in needed {
            let address = Arc::as_ptr(&watch).addr();
            if watches.len() < MOST || watches.contains_key(&address) {
                watches.insert(address, (watch, Instant::now()));
            }
        }
    }

    pub fn world(self: &Arc<Self>, is_rehearsal: bool) -> Arc<dyn World> {
        let reader = Reader::new(self.host.cache.clone(), Arc::new(Notify::new()));
        Arc::new(RequestWorld { warmth: self.clone(), reader, is_rehearsal })
    }
}

struct RequestWorld {
    warmth: Arc<Warmth>,
    reader: Reader,
    is_rehearsal: bool,
}

impl Drop for RequestWorld {
    fn drop(&mut self) {
        self.warmth.keep(self.reader.take_subscriptions().iter().map(|subscription| subscription.watch.clone()));
    }
}

#[async_trait]
impl World for RequestWorld {
    async fn kind_info(&self, kind: &Kind) -> Result<KindInfo, ReadError> {
        self.reader.kind_info(kind).await
    }

    /// A request is never asked about again, and a tool often writes an object right after the one that it needs.
    async fn get(&self, target: &ObjectRef) -> Found {
        match self.reader.get(target).await? {
            None => self.reader.cache.api.get(target, None).await,
            found => Ok(found),
        }
    }

    async fn list(&self, query: &Query) -> Result<Vec<Arc<Object>>, ReadError> {
        self.reader.list(query).await
    }

    fn is_preview(&self) -> bool {
        self.is_rehearsal
    }

    fn report(&self, call: CallReport<'_>) {
        if !self.is_rehearsal {
            self.warmth.host.metrics.called(&call);
        }
    }
}
