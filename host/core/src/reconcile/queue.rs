//! The objects that wait for a reconcile. Each is in it once, is worked on by one task at a time, and goes before the
//! backlog if a live event brought it. Namespaces take turns.

use super::unplanned::Unplanned;
use crate::cache::{Change, Wake};
use crate::model::ObjectRef;
use crate::tasks::{Shares, Slot, Tenant};
use futures::future::OptionFuture;
use parking_lot::Mutex;
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

pub type Key = Arc<ObjectRef>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    Live,
    Backlog,
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    added: Notify,
    drained: Notify,
}

#[derive(Default)]
struct State {
    /// A key that was promoted stays in the backlog's line too. `waiting` says which place counts.
    live: Lines,
    backlog: Lines,
    waiting: HashMap<Key, Priority>,
    /// The keys being worked on, with the versions of what has changed for them since.
    active: HashMap<Key, Vec<u64>>,
    timers: BTreeSet<(Instant, Key)>,
    due: HashMap<Key, Instant>,
    unplanned: Unplanned,
}

/// A line for each namespace.
#[derive(Default)]
struct Lines {
    lines: HashMap<Tenant, VecDeque<Key>>,
    turns: VecDeque<Tenant>,
}

/// Cluster-scoped objects count as one more namespace.
pub fn tenant_of(key: &ObjectRef) -> Tenant {
    key.namespace().unwrap_or("/").into()
}

impl Queue {
    /// `version` is the resourceVersion of the change that calls for the work, or 0.
    pub fn add(&self, key: Key, priority: Priority, version: u64) {
        self.state.lock().add(key, priority, version);
        self.added.notify_one();
    }

    /// The most urgent key whose namespace can have a worker, and that worker.
    pub async fn next(&self, workers: &Arc<Shares>) -> (Key, Slot) {
        loop {
            let freed = workers.freed();
            let wake_at = match self.state.lock().pop(Instant::now(), workers) {
                Ok(next) => return next,
                Err(wake_at) => wake_at,
            };
            tokio::select! {
                biased;
                () = freed => {}
                () = self.added.notified() => {}
                Some(()) = OptionFuture::from(wake_at.map(tokio::time::sleep_until)) => {}
            }
        }
    }

    /// Ends the work on a key. It goes round again if anything changed meanwhile but the versions that the work saw.
    pub fn done(&self, key: Key, seen: &[u64], again_after: Option<Duration>) {
        let mut state = self.state.lock();
        let changes = state.active.remove(&key).unwrap_or_default();
        let seen: BTreeSet<_> = seen.iter().collect();
        if changes.iter().any(|version| *version == 0 || !seen.contains(version)) {
            state.enqueue(key, Priority::Live);
        } else {
            state.unplanned.planned(&key, u64::MAX);
            if let Some(time) = again_after.map(|delay| Instant::now() + delay) {
                state.due.insert(key.clone(), time);
                state.timers.insert((time, key));
            }
        }
        self.added.notify_one();
        if state.is_idle() {
            self.drained.notify_waiters();
        }
    }

    /// Notes that an object's changes up to this version have been taken into account.
    pub fn planned(&self, key: &Key, version: u64) {
        self.state.lock().unplanned.planned(key, version);
    }

    /// Has the next barrier wait for every key that is not at rest, whatever has woken it. Timers are brought forward.
    pub fn require_replan_before_deletes(&self) {
        let mut state = self.state.lock();
        for key in BTreeSet::from_iter(state.waiting.keys().chain(state.active.keys()).chain(state.due.keys()).cloned())
        {
            state.unplanned.changed(&key, u64::MAX);
            state.add(key, Priority::Backlog, 0);
        }
        self.added.notify_one();
    }

    /// Ends when every change to the followed objects so far has been [`planned`](Self::planned).
    pub fn barrier(&self) -> oneshot::Receiver<()> {
        self.state.lock().unplanned.barrier()
    }

    pub fn depth(&self) -> usize {
        self.state.lock().waiting.len()
    }

    /// Whether nothing is waiting or being worked on. Timers do not count.
    pub fn is_idle(&self) -> bool {
        self.state.lock().is_idle()
    }

    /// Waits until it [is idle](Self::is_idle).
    pub async fn idle(&self) {
        loop {
            let drained = self.drained.notified();
            if self.is_idle() {
                return;
            }
            drained.await;
        }
    }
}

impl State {
    fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.active.is_empty()
    }

    fn add(&mut self, key: Key, priority: Priority, version: u64) {
        match self.active.get_mut(&key) {
            Some(changes) => changes.push(version),
            None => self.enqueue(key, priority),
        }
    }

    fn enqueue(&mut self, key: Key, priority: Priority) {
        if let Some(time) = self.due.remove(&key) {
            self.timers.remove(&(time, key.clone()));
        }
        if self.waiting.get(&key).is_none_or(|waiting| *waiting == Priority::Backlog && priority == Priority::Live) {
            self.waiting.insert(key.clone(), priority);
            if priority == Priority::Live { &mut self.live } else { &mut self.backlog }.push(key);
        }
    }

    /// The next key, or else when the next timer is due.
    fn pop(&mut self, now: Instant, workers: &Arc<Shares>) -> Result<(Key, Slot), Option<Instant>> {
        while let Some((_, key)) = self.timers.first().filter(|(time, _)| *time <= now) {
            self.enqueue(key.clone(), Priority::Backlog);
        }
        while let Some((key, worker)) = self.live.pop(workers).or_else(|| self.backlog.pop(workers)) {
            if self.waiting.remove(&key).is_some() {
                self.active.insert(key.clone(), Vec::new());
                return Ok((key, worker));
            }
        }
        Err(self.timers.first().map(|(time, _)| *time))
    }
}

impl Lines {
    fn push(&mut self, key: Key) {
        let line = self.lines.entry(tenant_of(&key)).or_insert_with_key(|tenant| {
            self.turns.push_back(tenant.clone());
            VecDeque::new()
        });
        line.push_back(key);
    }

    fn pop(&mut self, workers: &Arc<Shares>) -> Option<(Key, Slot)> {
        let mut turns = self.turns.iter().enumerate().take_while(|_| !workers.is_full());
        let (place, worker) = turns.find_map(|(place, tenant)| Some((place, workers.try_take(tenant)?)))?;
        let tenant = self.turns.remove(place)?;
        let line = self.lines.get_mut(&tenant)?;
        let key = line.pop_front()?;
        if line.is_empty() {
            self.lines.remove(&tenant);
        } else {
            self.turns.push_back(tenant);
        }
        Some((key, worker))
    }
}

/// Following a watch queues each object that changes.
impl Wake for Queue {
    fn wake(&self, change: &Change<'_>) {
        let Some(key) = change.object.cloned().map(Arc::new) else { return };
        let mut state = self.state.lock();
        state.unplanned.changed(&key, change.version);
        state.add(key, if change.is_initial { Priority::Backlog } else { Priority::Live }, change.version);
        self.added.notify_one();
    }
}

/// Queues one key when something that it read changes.
pub struct Requeue {
    pub queue: Arc<Queue>,
    pub key: Key,
}

impl Wake for Requeue {
    fn wake(&self, change: &Change<'_>) {
        self.queue.add(self.key.clone(), Priority::Live, change.version);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Kind;
    use crate::tasks::backoff;
    use futures::FutureExt;

    fn key(name: &str) -> Key {
        Arc::new(Kind::new("v1", "Pod").named(None, name))
    }

    fn drain(queue: &Queue) -> Vec<String> {
        std::iter::from_fn(|| queue.next(&Shares::new(1)).now_or_never()).map(|(key, _)| key.name.clone()).collect()
    }

    #[tokio::test]
    async fn live_events_go_before_the_backlog_and_each_key_comes_once() {
        let queue = Queue::default();
        for (name, priority) in
            [("a", Priority::Backlog), ("b", Priority::Backlog), ("c", Priority::Live), ("b", Priority::Live)]
        {
            queue.add(key(name), priority, 0);
        }
        assert_eq!(drain(&queue), ["c", "b", "a"]);
    }

    #[tokio::test]
    async fn namespaces_take_turns_and_a_busy_one_leaves_workers_for_the_rest() {
        let (queue, workers) = (Queue::default(), Shares::new(4));
        let add = |namespace: &str, name: &str| {
            queue.add(Arc::new(Kind::new("v1", "Pod").named(Some(namespace), name)), Priority::Live, 0);
        };
        ["a", "b", "c", "d"].into_iter().for_each(|name| add("busy", name));
        let working = Vec::from_iter(std::iter::from_fn(|| queue.next(&workers).now_or_never()));
        assert_eq!(working.len(), 2);
        ["x", "y"].into_iter().for_each(|name| add("other", name));
        assert_eq!(queue.next(&workers).await.0.name, "x");
        assert_eq!(drain(&queue), ["c", "y", "d"]);
    }

    #[tokio::test]
    async fn a_key_goes_round_again_for_others_changes_and_not_for_its_own() {
        let queue = Queue::default();
        for name in ["echo", "edited"] {
            queue.add(key(name), Priority::Live, 0);
            queue.next(&Shares::new(1)).await;
            queue.add(key(name), Priority::Live, 7);
        }
        assert!(drain(&queue).is_empty());
        queue.done(key("echo"), &[7], None);
        queue.done(key("edited"), &[6], None);
        assert_eq!(drain(&queue), ["edited"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_key_comes_back_when_its_timer_is_due() {
        let (queue, start) = (Queue::default(), Instant::now());
        queue.done(key("a"), &[], Some(backoff(3, Duration::MAX)));
        queue.next(&Shares::new(1)).await;
        assert_eq!(start.elapsed(), Duration::from_secs(2));
    }
}
