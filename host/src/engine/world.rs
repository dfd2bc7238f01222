//! The live cluster, as one reconcile sees it.

use super::Host;
use crate::cluster::{Reader, Wake};
use crate::model::{Carried, Kind, Object, ObjectRef, Query, ReadError, fingerprint, names};
use crate::planner::{CallReport, Found, Traits, World};
use crate::plugins::Grants;
use crate::sandbox::wit;
use async_trait::async_trait;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct LiveWorld {
    host: Arc<Host>,
    pub reader: Reader,
    /// What the API server itself has said during this reconcile. It goes before the cache.
    answers: Mutex<HashMap<ObjectRef, Option<Arc<Object>>>>,
    /// Every read goes to the API server.
    is_direct: AtomicBool,
    /// Settled at the start, so that a plan made with seeded randomness is never carried out.
    is_standby: bool,
    worker: Mutex<Option<OwnedSemaphorePermit>>,
    planner: Mutex<Option<OwnedSemaphorePermit>>,
    /// The marked objects that the last reconcile saw, and that this one has, each as a hash of its UID and owner.
    marks: Carried,
}

impl LiveWorld {
    pub fn new(
        host: &Arc<Host>,
        wake: Arc<dyn Wake>,
        worker: OwnedSemaphorePermit,
        earlier_marks: Box<[u64]>,
    ) -> Arc<Self> {
        let (reader, worker) = (Reader::new(host.cache.clone(), wake), Mutex::new(Some(worker)));
        Arc::new(Self {
            host: host.clone(),
            reader,
            answers: Mutex::default(),
            is_direct: false.into(),
            marks: Carried::new(earlier_marks),
            is_standby: !host.writer.may_write(),
            worker,
            planner: Mutex::default(),
        })
    }

    /// Runs what calls plugins, once one of `planners` is free.
    pub async fn planning<T>(&self, planners: &Arc<Semaphore>, work: impl Future<Output = T>) -> T {
        let permit = planners.clone().acquire_owned().await.ok();
        *self.planner.lock() = permit;
        let result = work.await;
        self.planner.lock().take();
        result
    }

    /// False if reads were direct already.
    pub fn go_direct(&self) -> bool {
        let is_new = !self.is_direct.swap(true, Ordering::Relaxed);
        if is_new {
            self.answers.lock().clear();
        }
        is_new
    }

    fn is_direct(&self) -> bool {
        self.is_direct.load(Ordering::Relaxed)
    }

    pub fn answer(&self, target: &ObjectRef) -> Option<Option<Arc<Object>>> {
        let answers = self.answers.lock();
        answers
            .get(target)
            .filter(|answer| answer.as_ref().is_none_or(|object| object.reference.kind == target.kind))
            .cloned()
    }

    pub fn note(&self, target: &ObjectRef, answer: Option<Arc<Object>>) {
        self.note_mark(answer.as_deref());
        self.answers.lock().insert(target.clone(), answer);
    }

    fn note_mark(&self, object: Option<&Object>) {
        object
            .and_then(|object| Some(mark(object, object.annotation(names::OWNER)?)))
            .inspect(|mark| self.marks.add(*mark));
    }

    pub fn take_marks(&self) -> Box<[u64]> {
        self.marks.take()
    }

    pub async fn refresh(&self, target: &ObjectRef, account: Option<&str>) -> Found {
        let found = self.host.cache.refresh(target, account).await?;
        self.note(target, found.clone());
        Ok(found)
    }

    /// The caller has subscribed, whichever answer is used.
    async fn freshest(&self, target: &ObjectRef, cached: impl FnOnce() -> Found) -> Found {
        match self.answer(target) {
            Some(answer) => Ok(answer),
            None if self.is_direct() => self.refresh(target, None).await,
            None => cached(),
        }
    }
}

fn mark(object: &Object, owner: &str) -> u64 {
    fingerprint((&object.meta.uid, owner))
}

#[async_trait]
impl World for LiveWorld {
    async fn traits(&self, kind: &Kind) -> Result<Traits, ReadError> {
        match self.reader.traits(kind).await {
            Err(_) if self.is_direct() => Ok(self.host.cache.api.resource(kind).await?.traits),
            traits => traits,
        }
    }

    async fn get(&self, target: &ObjectRef) -> Found {
        let cached = self.reader.get(target).await;
        // This read may have started its watch only now, too late for a change since the API server's answer.
        let version = |object: &Option<Arc<Object>>| object.as_ref().map(|object| object.packed.version);
        if cached.as_ref().is_ok_and(|cached| self.answer(target).is_some_and(|it| version(&it) != version(cached))) {
            self.reader.wake();
        }
        self.freshest(target, || cached).await
    }

    async fn list(&self, query: &Query) -> Result<Vec<Arc<Object>>, ReadError> {
        let cached = self.reader.list(query).await;
        if self.is_direct() { self.host.cache.api.list(query).await } else { cached }
    }

    async fn child(&self, target: &ObjectRef) -> Found {
        let watch = self.reader.watch_child(target).await;
        let found = self.freshest(target, || Ok(watch?.store.get(target))).await;
        found.inspect(|found| self.note_mark(found.as_deref()))
    }

    async fn confirm(&self, target: &ObjectRef, account: Option<&str>) -> Found {
        match self.answer(target) {
            Some(answer) => Ok(answer),
            None => self.refresh(target, account).await,
        }
    }

    async fn send(&self, request: wit::Request, grants: &Grants) -> Result<wit::Response, wit::HttpError> {
        self.host.http.send(request, grants, || !self.is_standby && self.host.writer.may_write()).await
    }

    fn is_preview(&self) -> bool {
        self.is_standby
    }

    fn has_seen_marked(&self, live: &Object, owner: &str) -> bool {
        self.marks.renew(mark(live, owner))
    }

    fn is_cluster_wide(&self) -> bool {
        self.host.cache.namespaces.is_empty()
    }

    fn step_aside(&self) {
        self.worker.lock().take();
        self.planner.lock().take();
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
    async fn traits(&self, kind: &Kind) -> Result<Traits, ReadError> {
        self.live.traits(kind).await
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
}
