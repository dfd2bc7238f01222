//! The objects of one watch, and who to wake when they change.
//!
//! Objects arrive from the watch, and ahead of it from the answers to the host's own requests. The newer
//! resourceVersion always wins, so the host never decides on a state older than its own last write.
//!
//! A list is the exception. When etcd is restored, objects go back to older versions and deleted ones return, so a list
//! overrules whatever the store had when it began.

use crate::model::{FieldMatch, Object, ObjectRef, Packed, fingerprint};
use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;
use tokio::sync::Notify;

/// How many indexes a store may have, since each costs a parse of every object that changes. Past that, a list goes
/// through the objects.
const INDEXES: usize = 16;

/// Someone who has read from a store. It is called under the store's lock, so it only takes note.
pub trait Wake: Send + Sync {
    /// Takes note of one change.
    fn wake(&self, change: &Change<'_>);
}

/// One change to a store.
pub struct Change<'a> {
    /// None when the store as a whole became ready or failed.
    pub object: Option<&'a ObjectRef>,
    /// The resourceVersion that the change brought, or 0.
    pub version: u64,
    /// It comes from the first list, and is no news.
    pub is_initial: bool,
}

impl Wake for Notify {
    fn wake(&self, _: &Change<'_>) {
        self.notify_one();
    }
}

/// What a reader wants to hear about, as a hash. A collision costs one needless wake-up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Topic(u64);

impl Topic {
    fn of(parts: impl Hash) -> Self {
        Self(fingerprint(parts))
    }

    pub fn object(target: &ObjectRef) -> Self {
        Self::of((0, target.namespace(), &target.name))
    }

    /// Makes the topic of a list. Without a namespace it covers every one.
    pub fn list(namespace: Option<&str>, field: Option<&FieldMatch>) -> Self {
        Self::of((1, namespace, field.map(|field| (&field.path, &field.value))))
    }
}

/// The namespace and the name, apart by a byte that sorts first.
type Key = Box<str>;

fn key(target: &ObjectRef) -> Key {
    key_of(target.namespace(), &target.name)
}

fn key_of(namespace: Option<&str>, name: &str) -> Key {
    [namespace.unwrap_or_default(), "\0", name].concat().into()
}

/// The objects of one watch.
#[derive(Default)]
pub struct Store {
    inner: Mutex<Inner>,
    advanced: Notify,
}

#[derive(Default)]
struct Inner {
    objects: BTreeMap<Key, Arc<Packed>>,
    /// How far the watch has got.
    version: u64,
    is_listed: bool,
    /// The UIDs of objects that are gone, though the watch has not said so yet.
    gone: HashMap<Key, String>,
    /// While a list is under way: what answers have brought since it began.
    learnt: Option<HashSet<Key>>,
    /// By path, the keys of the objects with each value there. Subscriptions share the path, which shows it to be in use.
    indexes: HashMap<Arc<String>, BTreeSet<(String, Key)>>,
    readers: BTreeMap<(Topic, u64), Arc<dyn Wake>>,
    next_reader: u64,
}

impl Store {
    /// Wakes a reader for each change on a topic, until the returned id is given to `remove_reader`.
    pub(super) fn add_reader(&self, topic: Topic, reader: Arc<dyn Wake>) -> (Topic, u64) {
        let mut inner = self.inner.lock();
        inner.next_reader += 1;
        let id = (topic, inner.next_reader);
        inner.readers.insert(id, reader);
        id
    }

    pub(super) fn remove_reader(&self, id: (Topic, u64)) {
        self.inner.lock().readers.remove(&id);
    }

    /// Returns an object, if the store has it.
    pub fn get(&self, target: &ObjectRef) -> Option<Arc<Object>> {
        self.packed(target).map(|packed| packed.unpack())
    }

    /// Returns an object without parsing it.
    pub fn packed(&self, target: &ObjectRef) -> Option<Arc<Packed>> {
        self.inner.lock().objects.get(&key(target)).cloned()
    }

    /// Returns the object that was written last.
    pub fn newest(&self) -> Option<Arc<Object>> {
        let packed = self.inner.lock().objects.values().max_by_key(|object| object.version).cloned();
        packed.map(|packed| packed.unpack())
    }

    /// Makes an index, which stays at least while the result is held. None if there is no room for another.
    pub(super) fn index(&self, path: &String) -> Option<Arc<String>> {
        let Inner { objects, indexes, .. } = &mut *self.inner.lock();
        if let Some((path, _)) = indexes.get_key_value(path) {
            return Some(path.clone());
        }
        indexes.retain(|path, _| Arc::strong_count(path) > 1);
        (indexes.len() < INDEXES).then(|| {
            let entries = |(key, object): (&Key, &Arc<Packed>)| {
                values_at(path, object).into_iter().zip(std::iter::repeat(key.clone()))
            };
            let path = Arc::new(path.clone());
            indexes.insert(path.clone(), objects.iter().flat_map(entries).collect());
            path
        })
    }

    /// Lists the objects in one namespace or in all, sorted by namespace and name.
    pub fn list(&self, namespace: Option<&str>, field: Option<&FieldMatch>) -> Vec<Arc<Packed>> {
        let prefix: Key = namespace.map(|namespace| format!("{namespace}\0")).unwrap_or_default().into();
        let inner = self.inner.lock();
        if let Some(FieldMatch { path, value }) = field
            && let Some(index) = inner.indexes.get(path)
        {
            let within = index
                .range((value.clone(), prefix.clone())..)
                .take_while(|(found, key)| found == value && key.starts_with(&*prefix));
            return within.map(|(_, key)| inner.objects[key].clone()).collect();
        }
        let within = inner.objects.range(prefix.clone()..).take_while(|(key, _)| key.starts_with(&*prefix));
        let mut found = Vec::from_iter(within.map(|(_, object)| object.clone()));
        drop(inner);
        found.retain(|object| field.is_none_or(|field| values_at(&field.path, object).contains(&field.value)));
        found
    }

    /// Takes in an object that the watch has brought, unless the store has a newer version.
    pub fn put(&self, object: &Object) {
        self.inner.lock().put(object);
    }

    /// Removes an object that the watch says is gone, or no longer matches.
    pub fn take(&self, object: &Object) {
        let (mut inner, key) = (self.inner.lock(), key(&object.reference));
        if inner.gone.get(&key) == Some(&object.meta.uid) {
            inner.gone.remove(&key);
        } else if !inner.has_newer(&key, object.packed.version.saturating_add(1)) {
            // The answer to a Pod's delete can have this very version, and the reader must not take this for its echo.
            inner.set(&object.reference, None, 0);
        }
    }

    /// Moves past an event from the watch if the store has that very version, as it does after the host's own write.
    pub fn skip_echo(&self, namespace: Option<&str>, name: &str, version: u64) -> bool {
        let mut inner = self.inner.lock();
        let is_echo = inner.objects.get(&key_of(namespace, name)).is_some_and(|present| present.version == version);
        if is_echo {
            inner.version = version;
            self.advanced.notify_waiters();
        }
        is_echo
    }

    /// Notes that the watch has got as far as this version.
    pub fn advance(&self, version: u64) {
        self.inner.lock().version = version;
        self.advanced.notify_waiters();
    }

    /// Waits until the watch has brought everything before this version.
    pub(crate) async fn reached(&self, version: u64) {
        loop {
            let advanced = self.advanced.notified();
            if self.inner.lock().version >= version {
                return;
            }
            advanced.await;
        }
    }

    /// Takes in an object from the API server's answer to a request, or removes it if it no longer `matches`.
    pub(super) fn learn(&self, object: &Object, matches: bool) {
        let (mut inner, key, version) = (self.inner.lock(), key(&object.reference), object.packed.version);
        // A watch that has got further may have seen the object go again.
        if version <= inner.version || inner.has_newer(&key, version) {
        } else if matches {
            inner.put(object);
            inner.learnt.iter_mut().for_each(|learnt| learnt.extend([key.clone()]));
        } else if inner.objects.contains_key(&key) {
            inner.set(&object.reference, None, version);
        }
    }

    /// Removes an object that the API server's answer to a request says is gone.
    pub(super) fn learn_gone(&self, object: &Object) {
        let (mut inner, key) = (self.inner.lock(), key(&object.reference));
        if inner.objects.get(&key).is_some_and(|present| present.unpack().meta.uid == object.meta.uid) {
            inner.gone.insert(key, object.meta.uid.clone());
            inner.set(&object.reference, None, object.packed.version);
        }
    }

    /// Notes that a list has begun. [`Self::put_listed`] and [`Self::end_list`] follow.
    pub fn start_list(&self) {
        let mut inner = self.inner.lock();
        inner.gone.clear();
        (inner.version, inner.learnt) = (0, Some(HashSet::new()));
    }

    /// Takes in an object from a list that was made at `version`.
    pub fn put_listed(&self, object: &Object, version: u64) {
        let (mut inner, key) = (self.inner.lock(), key(&object.reference));
        let is_same = inner.objects.get(&key).is_some_and(|present| present.json() == object.json());
        if !is_same && !inner.is_ahead_of_list(&key, version) && inner.gone.get(&key) != Some(&object.meta.uid) {
            inner.set(&object.reference, Some(&object.packed), object.packed.version);
        }
    }

    /// Ends a list, and removes the objects that it lacks, unless they were created meanwhile.
    pub fn end_list(&self, listed: &Listed, version: u64) {
        let mut inner = self.inner.lock();
        let is_missing = |key: &Key| !listed.0.contains(key) && !inner.is_ahead_of_list(key, version);
        let missing = inner.objects.iter().filter(|(key, _)| is_missing(key));
        for object in missing.map(|(_, object)| object.unpack()).collect::<Vec<_>>() {
            inner.set(&object.reference, None, 0);
        }
        inner.gone.clear();
        (inner.version, inner.is_listed, inner.learnt) = (version, true, None);
        self.advanced.notify_waiters();
    }

    pub(super) fn wake_all(&self) {
        let change = Change { object: None, version: 0, is_initial: false };
        self.inner.lock().readers.values().for_each(|reader| reader.wake(&change));
    }
}

/// The objects that a list has brought so far.
#[derive(Default)]
pub struct Listed(HashSet<Key>);

impl Listed {
    /// Notes that the list has this object.
    pub fn add(&mut self, object: &Object) {
        self.0.insert(key(&object.reference));
    }
}

impl Inner {
    fn has_newer(&self, key: &str, version: u64) -> bool {
        self.objects.get(key).is_some_and(|present| present.version != 0 && present.version >= version)
    }

    fn is_ahead_of_list(&self, key: &str, version: u64) -> bool {
        self.learnt.as_ref().is_some_and(|learnt| learnt.contains(key))
            && self.has_newer(key, version.saturating_add(1))
    }

    fn put(&mut self, object: &Object) {
        let key = key(&object.reference);
        if self.gone.get(&key) != Some(&object.meta.uid) && !self.has_newer(&key, object.packed.version) {
            self.set(&object.reference, Some(&object.packed), object.packed.version);
        }
    }

    fn set(&mut self, target: &ObjectRef, new: Option<&Arc<Packed>>, version: u64) {
        let key = key(target);
        let old = match new {
            Some(new) => self.objects.insert(key.clone(), new.clone()),
            None => self.objects.remove(&key),
        };
        let mut fields = vec![None];
        for (path, index) in &mut self.indexes {
            let [before, after] =
                [old.as_ref(), new].map(|object| object.map(|object| values_at(path, object)).unwrap_or_default());
            for value in &before {
                index.remove(&(value.clone(), key.clone()));
            }
            index.extend(after.iter().map(|value| (value.clone(), key.clone())));
            fields.extend(
                before.into_iter().chain(after).map(|value| Some(FieldMatch { path: path.to_string(), value })),
            );
        }
        let lists = fields
            .iter()
            .flat_map(|field| [None, target.namespace()].map(|namespace| Topic::list(namespace, field.as_ref())));
        let change = Change { object: Some(target), version, is_initial: !self.is_listed };
        for topic in lists.chain([Topic::object(target)]).collect::<BTreeSet<_>>() {
            self.readers.range((topic, 0)..=(topic, u64::MAX)).for_each(|(_, reader)| reader.wake(&change));
        }
    }
}

fn values_at(path: &str, object: &Packed) -> Vec<String> {
    FieldMatch::values(path, &serde_json::from_str(object.json()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn pod(uid: &str, version: u64, node: &str) -> Arc<Object> {
        let metadata = json!({"namespace": "n", "name": "p", "uid": uid, "resourceVersion": version.to_string()});
        Object::from_value(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "node": node})).unwrap()
    }

    fn version(store: &Store) -> Option<u64> {
        store.get(&pod("", 0, "").reference).map(|object| object.packed.version)
    }

    #[test]
    fn a_late_event_undoes_neither_a_write_nor_a_delete() {
        let store = Store::default();
        store.learn(&pod("a", 5, ""), true);
        store.put(&pod("a", 4, ""));
        assert_eq!(version(&store), Some(5));
        store.learn_gone(&pod("a", 5, ""));
        store.put(&pod("a", 6, ""));
        assert_eq!(version(&store), None);
        store.learn(&pod("b", 8, ""), true);
        store.take(&pod("a", 7, ""));
        assert_eq!(version(&store), Some(8));
    }

    #[test]
    fn a_delete_from_the_watch_never_has_the_version_of_the_hosts_own_write() {
        struct Versions(Mutex<Vec<u64>>);
        impl Wake for Versions {
            fn wake(&self, change: &Change<'_>) {
                self.0.lock().push(change.version);
            }
        }
        let (store, woken, answer) = (Store::default(), Arc::new(Versions(Mutex::default())), pod("a", 5, ""));
        store.add_reader(Topic::object(&answer.reference), woken.clone());
        store.learn(&answer, true);
        store.take(&answer);
        assert_eq!(*woken.0.lock(), [5, 0]);
    }

    #[test]
    fn a_late_answer_does_not_bring_back_what_the_watch_saw_go() {
        let store = Store::default();
        store.advance(9);
        store.learn(&pod("a", 5, ""), true);
        assert_eq!(version(&store), None);
    }

    #[test]
    fn a_list_drops_what_it_lacks_unless_that_was_created_meanwhile() {
        let store = Store::default();
        store.start_list();
        store.learn(&pod("a", 5, ""), true);
        store.end_list(&Listed::default(), 4);
        assert_eq!(version(&store), Some(5));
        store.start_list();
        store.end_list(&Listed::default(), 4);
        assert_eq!(version(&store), None);
    }

    #[test]
    fn a_list_after_a_restore_brings_back_older_versions_and_deleted_objects() {
        // The list's own version has gone back too, or has been bumped.
        for (list_version, is_deleted) in [(6, false), (1000, false), (6, true), (1000, true)] {
            let store = Store::default();
            store.put(&pod("a", 9, ""));
            if is_deleted {
                store.learn_gone(&pod("a", 9, ""));
            }
            store.start_list();
            store.put_listed(&pod("a", 5, ""), list_version);
            assert_eq!(version(&store), Some(5));
        }
    }

    #[test]
    fn an_index_follows_changes() {
        let store = Store::default();
        let on =
            |node: &str| store.list(Some("n"), Some(&FieldMatch { path: "/node".into(), value: node.into() })).len();
        store.put(&pod("a", 1, "x"));
        assert_eq!((on("x"), on("y")), (1, 0));
        let _index = store.index(&"/node".into()).unwrap();
        assert_eq!((on("x"), on("y")), (1, 0));
        store.put(&pod("a", 2, "y"));
        assert_eq!((on("x"), on("y")), (0, 1));
    }

    #[test]
    fn indexes_are_bounded_and_one_that_is_not_used_makes_room() {
        let store = Store::default();
        let mut held = Vec::from_iter((0..100).filter_map(|number| store.index(&format!("/field-{number}"))));
        assert_eq!(held.len(), INDEXES);
        held.pop();
        assert!(store.index(&"/another".into()).is_some());
    }
}
