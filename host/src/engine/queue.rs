//! The objects that wait for a reconcile. Each is in it once, is worked on by one task at a time, and goes before the
//! backlog if a live event brought it.

use super::unplanned::Unplanned;
use crate::cluster::{Change, Wake};
use crate::model::ObjectRef;
use parking_lot::Mutex;
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::{sync::Arc, time::Duration};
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
    live: VecDeque<Key>,
    backlog: VecDeque<Key>,
    waiting: HashMap<Key, Priority>,
    /// The keys being worked on, with the versions of what has changed for them since.
    active: HashMap<Key, Vec<u64>>,
    timers: BTreeSet<(Instant, Key)>,
    due: HashMap<Key, Instant>,
    unplanned: Unplanned,
}

/// The wait before the next try: it doubles from a quarter of a second, up to `longest`.
pub fn backoff(failures: u32, longest: Duration) -> Duration {
    Duration::from_millis(250 << failures.min(16)).min(longest)
}

impl Queue {
    /// `version` is the resourceVersion of the change that calls for the work, or 0.
    pub fn add(&self, key: Key, priority: Priority, version: u64) {
        self.state.lock().add(key, priority, version);
        self.added.notify_one();
    }

    pub async fn next(&self) -> Key {
        loop {
            let wake_at = match self.state.lock().pop(Instant::now()) {
                Ok(key) => return key,
                Err(wake_at) => wake_at,
            };
            match wake_at {
                Some(time) => drop(tokio::time::timeout_at(time, self.added.notified()).await),
                None => self.added.notified().await,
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

    /// Ends when every change to the followed objects so far has been [`planned`](Self::planned).
    pub fn barrier(&self) -> oneshot::Receiver<()> {
        self.state.lock().unplanned.barrier()
    }

    pub fn depth(&self) -> usize {
        self.state.lock().waiting.len()
    }

    /// Waits until nothing is waiting or being worked on. Timers do not count.
    pub async fn idle(&self) {
        loop {
            let drained = self.drained.notified();
            if self.state.lock().is_idle() {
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
            if priority == Priority::Live { &mut self.live } else { &mut self.backlog }.push_back(key);
        }
    }

    /// The next key, or else when the next timer is due.
    fn pop(&mut self, now: Instant) -> Result<Key, Option<Instant>> {
        while let Some((_, key)) = self.timers.first().filter(|(time, _)| *time <= now) {
            self.enqueue(key.clone(), Priority::Backlog);
        }
        while let Some(key) = self.live.pop_front().or_else(|| self.backlog.pop_front()) {
            if self.waiting.remove(&key).is_some() {
                self.active.insert(key.clone(), Vec::new());
                return Ok(key);
            }
        }
        Err(self.timers.first().map(|(time, _)| *time))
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
    use futures::FutureExt;

    fn key(name: &str) -> Key {
        Arc::new(Kind::new("v1", "Pod").named(None, name))
    }

    fn drain(queue: &Queue) -> Vec<String> {
        std::iter::from_fn(|| queue.next().now_or_never()).map(|key| key.name.clone()).collect()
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
    async fn a_key_goes_round_again_for_others_changes_and_not_for_its_own() {
        let queue = Queue::default();
        for name in ["echo", "edited"] {
            queue.add(key(name), Priority::Live, 0);
            queue.next().await;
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
        queue.next().await;
        assert_eq!(start.elapsed(), Duration::from_secs(2));
    }
}
