//! The live cluster, as one reconcile sees it.

use super::{Host, controller::Memory, queue::Key, write_backoff::WriteBackoff};
use crate::cluster::{Lane, Reader, Wake};
use crate::model::{Carried, Found, Kind, KindInfo, Object, ObjectRef, Query, ReadError, Write, fingerprint, names};
use crate::planner::{CallReport, Cause, Finding, Freshness, Handover, Route, Withheld, World, ownership::Owner};
use crate::plugins::Grants;
use crate::sandbox::contract::{HttpError, HttpRequest, HttpResponse};
use crate::tasks::{Account, Shares, Slot, tenant};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use std::collections::HashMap;
use std::sync::Arc;
use std::{task::Poll, time::Instant};

pub struct LiveWorld {
    host: Arc<Host>,
    parent: Key,
    pub reader: Reader,
    /// What the API server itself has said during this reconcile. It goes before the cache.
    answers: Mutex<HashMap<ObjectRef, Option<Arc<Object>>>>,
    /// When the first of `answers` may have come.
    answers_since: Mutex<Instant>,
    /// Which reads go to the API server.
    freshness: Mutex<Freshness>,
    pub backoff: Mutex<WriteBackoff>,
    /// The versions that this reconcile's writes made.
    versions_made: Mutex<Vec<u64>>,
    /// Settled at the start, so that a plan made with seeded randomness is never carried out.
    is_standby: bool,
    worker: Mutex<Option<Slot>>,
    planner: Mutex<Option<Slot>>,
    pub account: Account,
    /// The marked objects that the last reconcile saw, and that this one has, each as a hash of its UID and owner.
    marks: Carried,
}

impl LiveWorld {
    /// Takes what it needs from `memory`, until [`Self::end`].
    pub fn new(host: &Arc<Host>, parent: &Key, wake: Arc<dyn Wake>, worker: Slot, memory: &mut Memory) -> Arc<Self> {
        let (reader, worker) = (Reader::new(host.cache.clone(), wake), Mutex::new(Some(worker)));
        Arc::new(Self {
            host: host.clone(),
            parent: parent.clone(),
            reader,
            answers: Mutex::default(),
            answers_since: Instant::now().into(),
            freshness: Mutex::default(),
            backoff: Mutex::new(std::mem::take(&mut memory.backoff)),
            versions_made: Mutex::default(),
            marks: Carried::new(std::mem::take(&mut memory.marks)),
            is_standby: !host.writer.may_write(),
            worker,
            planner: Mutex::default(),
            account: host.budget.account(),
        })
    }

    /// Leaves what the next reconcile needs in `memory`, and returns the versions that this one made.
    pub fn end(&self, memory: &mut Memory) -> Vec<u64> {
        memory.marks = self.marks.take();
        memory.backoff = std::mem::take(&mut self.backoff.lock());
        memory.subscriptions = self.reader.take_subscriptions();
        std::mem::take(&mut self.versions_made.lock())
    }

    /// Waits for other reconciles, and so lends them its worker meanwhile.
    pub async fn aside<T>(&self, wait: impl Future<Output = T>) -> T {
        let mut wait = std::pin::pin!(wait);
        if let Poll::Ready(result) = futures::poll!(&mut wait) {
            return result;
        }
        let worker = self.worker.lock().take();
        let Some(worker) = worker else { return wait.await };
        let (result, worker) = worker.lend(wait).await;
        *self.worker.lock() = worker;
        result
    }

    /// Runs what calls plugins, once one of `planners` is free.
    pub async fn planning<T>(&self, planners: &Arc<Shares>, work: impl Future<Output = T>) -> T {
        self.account.clear();
        let slot = planners.take(&tenant()).await;
        *self.planner.lock() = Some(slot);
        let result = work.await;
        self.planner.lock().take();
        result
    }

    pub fn freshness(&self) -> Freshness {
        *self.freshness.lock()
    }

    /// For the rest of the reconcile.
    pub fn demand(&self, needed: Freshness) {
        let mut freshness = self.freshness.lock();
        if needed > *freshness && needed == Freshness::Everything {
            self.answers.lock().clear();
        }
        *freshness = needed.max(*freshness);
    }

    /// Forgets the answers if a watch has broken since, as etcd may have been restored. Returns whether one has.
    pub fn forget_if_broken(&self) -> bool {
        let mut since = self.answers_since.lock();
        let has_broken = self.host.cache.has_broken_since(*since);
        if has_broken {
            *since = Instant::now();
            self.answers.lock().clear();
        }
        has_broken
    }

    /// For when what was read has changed since.
    pub fn forget(&self) {
        self.answers.lock().clear();
    }

    pub fn lane(&self, write: &Write) -> Lane {
        if write.target == *self.parent { Lane::Other } else { Lane::ChildWrites }
    }

    /// A write to a child does not wait out a pause that the API server has asked for. Its parent says so, and tries again.
    fn throttled(&self, write: &Write) -> Option<Withheld> {
        let left =
            self.host.cache.api.throttle.pause_left(Lane::ChildWrites).filter(|_| write.target != *self.parent)?;
        let finding = Finding::new(Cause::Unavailable, "Throttled", "the API server has asked for a pause in writes");
        Some(Withheld::Paused(Finding { recheck_after: Some(left), ..finding.about(&write.target) }))
    }

    pub fn answer(&self, target: &ObjectRef) -> Option<Option<Arc<Object>>> {
        let answers = self.answers.lock();
        answers
            .get(target)
            .filter(|answer| answer.as_ref().is_none_or(|object| object.reference.kind == target.kind))
            .cloned()
    }

    /// Takes in the answer to a write. `after` is None if the object is gone.
    pub fn wrote(&self, write: &Write, after: Option<&Arc<Object>>) {
        match (after, &write.before) {
            (Some(after), _) => self.host.cache.learn(after),
            (None, Some(gone)) => self.host.cache.learn_gone(gone),
            (None, None) => {}
        }
        self.versions_made.lock().extend(after.or(write.before.as_ref()).map(|object| object.packed.version));
        self.backoff.lock().succeeded(write, after.map(|after| &**after), Instant::now());
        self.note(&write.target, after.cloned());
    }

    fn note(&self, target: &ObjectRef, answer: Option<Arc<Object>>) {
        self.note_mark(answer.as_deref());
        self.answers.lock().insert(target.clone(), answer);
    }

    fn note_mark(&self, object: Option<&Object>) {
        object
            .and_then(|object| Some(mark(object, object.annotation(names::OWNER)?)))
            .inspect(|mark| self.marks.add(*mark));
    }

    pub async fn refresh(&self, target: &ObjectRef, account: Option<&str>) -> Found {
        let found = self.host.cache.refresh(target, account).await?;
        self.note(target, found.clone());
        Ok(found)
    }

    /// The API server is asked from the freshness `direct_at` on. The caller has subscribed, whichever answer is used.
    async fn freshest(&self, target: &ObjectRef, direct_at: Freshness, cached: impl FnOnce() -> Found) -> Found {
        match self.answer(target) {
            Some(answer) => Ok(answer),
            None if self.freshness() >= direct_at => self.refresh(target, None).await,
            None => cached(),
        }
    }
}

fn mark(object: &Object, owner: &str) -> u64 {
    fingerprint((&object.meta.uid, owner))
}

#[async_trait]
impl World for LiveWorld {
    async fn kind_info(&self, kind: &Kind) -> Result<KindInfo, ReadError> {
        match self.reader.kind_info(kind).await {
            Err(_) if self.freshness() == Freshness::Everything => Ok(self.host.cache.api.resource(kind).await?.info),
            info => info,
        }
    }

    async fn is_built_in(&self, kind: &Kind) -> Result<bool, ReadError> {
        self.host.cache.api.is_built_in(kind).await
    }

    async fn schema(&self, kind: &Kind) -> Result<Option<Arc<Value>>, ReadError> {
        self.host.cache.api.schema(kind).await
    }

    async fn near_miss(&self, kind: &Kind) -> Option<Kind> {
        self.host.cache.api.near_miss(kind).await
    }

    async fn get(&self, target: &ObjectRef) -> Found {
        let subscriptions = self.reader.subscription_count();
        let cached = self.reader.get(target).await;
        // This read may have started its watch only now, too late for a change since the API server's answer.
        let version = |object: &Option<Arc<Object>>| object.as_ref().map(|object| object.packed.version);
        let differs = |cached| self.answer(target).is_some_and(|answer| version(&answer) != version(cached));
        if self.reader.subscription_count() > subscriptions && cached.as_ref().is_ok_and(differs) {
            self.reader.wake();
        }
        self.freshest(target, Freshness::Inputs, || cached).await
    }

    async fn list(&self, query: &Query) -> Result<Vec<Arc<Object>>, ReadError> {
        let cached = self.reader.list(query).await;
        let is_direct = match self.freshness() {
            Freshness::Cached => false,
            Freshness::Inputs => self.reader.is_in_doubt(),
            Freshness::Everything => true,
        };
        if is_direct { self.host.cache.api.list(query).await } else { cached }
    }

    async fn child(&self, target: &ObjectRef) -> Found {
        let cached = self.reader.watch_child(target).await.map(|watch| watch.store.get(target));
        let found = match (&cached, self.answer(target)) {
            // Another parent has taken it over since the answer, and so no longer asks for it.
            (Ok(Some(cached)), Some(Some(answer)))
                if cached.packed.version > answer.packed.version
                    && cached.annotation(names::OWNER) != answer.annotation(names::OWNER) =>
            {
                self.refresh(target, None).await
            }
            _ => self.freshest(target, Freshness::Everything, || cached).await,
        };
        found.inspect(|found| self.note_mark(found.as_deref()))
    }

    async fn confirm(&self, target: &ObjectRef, account: Option<&str>) -> Found {
        match self.answer(target) {
            Some(answer) => Ok(answer),
            None => self.refresh(target, account).await,
        }
    }

    async fn check_readable(&self, target: &ObjectRef, account: &str) -> Result<(), ReadError> {
        self.host.cache.api.get(target, Some(account)).await.map(drop)
    }

    async fn lacks_account(&self, account: &ObjectRef) -> bool {
        // A host that may not read accounts leaves it to the API server, which goes by the name alone.
        matches!(self.get(account).await, Ok(None)) && matches!(self.confirm(account, None).await, Ok(None))
    }

    async fn send(&self, request: HttpRequest, route: Route, grants: &Grants) -> Result<HttpResponse, HttpError> {
        self.host.http.send(request, route, grants, || !self.is_standby && self.host.writer.may_write()).await
    }

    fn is_preview(&self) -> bool {
        self.is_standby
    }

    fn has_seen_marked(&self, live: &Object, owner: &str) -> bool {
        self.marks.renew(mark(live, owner))
    }

    fn withheld(&self, write: &Write) -> Option<Withheld> {
        self.backoff.lock().check(write, Instant::now()).or_else(|| self.throttled(write))
    }

    fn adopter(&self, child: &ObjectRef, owner: &Owner) -> Option<Owner> {
        self.host.board.adopter(child, owner)
    }

    fn is_offered(&self, handover: &Handover) -> bool {
        self.host.board.is_offered(handover)
    }

    fn is_cluster_wide(&self) -> bool {
        self.host.cache.namespaces.is_empty()
    }

    fn step_aside(&self) {
        self.worker.lock().take();
        self.planner.lock().take();
    }

    fn memory(&self) -> Option<&Account> {
        Some(&self.account)
    }

    fn report(&self, call: CallReport<'_>) {
        self.host.metrics.called(&call);
    }
}

/// The same cluster, for a plan that is not carried out: no requests are sent, and the clock stands still.
pub struct Rehearsal {
    pub live: Arc<LiveWorld>,
    pub now: jiff::Timestamp,
}

#[async_trait]
impl World for Rehearsal {
    async fn kind_info(&self, kind: &Kind) -> Result<KindInfo, ReadError> {
        self.live.kind_info(kind).await
    }

    async fn is_built_in(&self, kind: &Kind) -> Result<bool, ReadError> {
        self.live.is_built_in(kind).await
    }

    async fn schema(&self, kind: &Kind) -> Result<Option<Arc<Value>>, ReadError> {
        self.live.schema(kind).await
    }

    async fn get(&self, target: &ObjectRef) -> Found {
        self.live.get(target).await
    }

    async fn list(&self, query: &Query) -> Result<Vec<Arc<Object>>, ReadError> {
        self.live.list(query).await
    }

    async fn child(&self, target: &ObjectRef) -> Found {
        self.live.child(target).await
    }

    async fn confirm(&self, target: &ObjectRef, account: Option<&str>) -> Found {
        self.live.confirm(target, account).await
    }

    fn now(&self) -> jiff::Timestamp {
        self.now
    }

    fn is_cluster_wide(&self) -> bool {
        self.live.is_cluster_wide()
    }

    fn step_aside(&self) {
        self.live.step_aside();
    }

    fn memory(&self) -> Option<&Account> {
        self.live.memory()
    }
}
