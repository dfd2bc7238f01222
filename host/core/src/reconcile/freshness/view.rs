//! The cluster as one reconcile reads it: the cache, with the API server's own answers laid over it.

use crate::cache::Reader;
use crate::model::{
    Carried, Found, Kind, KindInfo, Object, ObjectRef, Packed, Query, ReadError, Write, fingerprint, names,
};
use crate::plan::Freshness;
use crate::ports::Reads;
use async_trait::async_trait;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::time::Instant;

pub struct View {
    pub reader: Reader,
    /// What the API server itself has said during this reconcile. It goes before the cache.
    answers: Mutex<HashMap<ObjectRef, Option<Arc<Object>>>>,
    /// The children that have been parsed, by the address of their text.
    parsed: Mutex<HashMap<usize, Arc<Object>>>,
    /// When the first of `answers` may have come.
    answers_since: Mutex<Instant>,
    /// Which reads go to the API server.
    freshness: Mutex<Freshness>,
    /// The versions that this reconcile's writes made.
    pub versions_made: Mutex<Vec<u64>>,
    /// The marked objects that the last reconcile saw, and that this one has, each as a hash of its UID and owner.
    pub marks: Carried,
}

impl View {
    pub fn new(reader: Reader, marks: Carried) -> Arc<Self> {
        let (answers, parsed, freshness, versions_made) = Default::default();
        Arc::new(Self {
            reader,
            answers,
            parsed,
            answers_since: Instant::now().into(),
            freshness,
            versions_made,
            marks,
        })
    }

    pub fn has_seen_marked(&self, live: &Object, owner: &str) -> bool {
        self.marks.renew(mark(live, owner))
    }

    pub fn freshness(&self) -> Freshness {
        *self.freshness.lock()
    }

    /// Makes reads this fresh for the rest of the reconcile. Where everything is to be fresh, earlier answers are not.
    pub fn demand(&self, needed: Freshness) {
        let mut freshness = self.freshness.lock();
        *freshness = needed.max(*freshness);
        if *freshness == Freshness::Everything {
            self.forget();
        }
    }

    /// Forgets the answers if a watch has broken since, as etcd may have been restored. Returns whether one has.
    pub fn forget_if_broken(&self) -> bool {
        let mut since = self.answers_since.lock();
        let has_broken = self.reader.cache.has_broken_since(*since);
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

    /// Forgets the answer about one object.
    pub fn forget_one(&self, target: &ObjectRef) {
        self.answers.lock().remove(target);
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
            (Some(after), _) => self.reader.cache.learn(after),
            (None, Some(gone)) => self.reader.cache.learn_gone(gone),
            (None, None) => {}
        }
        self.versions_made.lock().extend(after.or(write.before.as_ref()).map(|object| object.packed.version));
        self.note(&write.target, after.cloned());
    }

    fn parse_once(&self, packed: &Arc<Packed>) -> Arc<Object> {
        self.parsed.lock().entry(Arc::as_ptr(packed).addr()).or_insert_with(|| packed.unpack()).clone()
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
        let found = self.reader.cache.refresh(target, account).await?;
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
impl Reads for View {
    async fn kind_info(&self, kind: &Kind) -> Result<KindInfo, ReadError> {
        match self.reader.kind_info(kind).await {
            Err(_) if self.freshness() == Freshness::Everything => self.reader.cache.server.kind_info(kind).await,
            info => info,
        }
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
        if is_direct { self.reader.cache.server.list(query).await } else { cached }
    }

    async fn child(&self, target: &ObjectRef) -> Found {
        let cached = self.reader.watch_child(target).await.map(|watch| watch.store.packed(target));
        let cached = cached.map(|packed| packed.map(|packed| self.parse_once(&packed)));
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
}
