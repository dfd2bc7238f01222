//! Results that are kept from one plan of a parent to the next, so that only what has changed is worked out again.

use parking_lot::Mutex;
use std::any::Any;
use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// What an entry takes beside its value.
const ENTRY_BYTES: usize = 128;

/// How much a host remembers.
#[derive(Clone)]
pub struct Retention {
    /// The memory that is left for all parents, at a permit a byte.
    free: Arc<Semaphore>,
    /// The fewest results that are kept between reconciles. Fewer are so soon worked out that they do not repay their
    /// memory.
    fewest: usize,
}

impl Retention {
    /// Allows this many bytes in all, for the parents that have at least `fewest` results.
    pub fn new(bytes: usize, fewest: usize) -> Self {
        Self { free: Arc::new(Semaphore::new(bytes)), fewest }
    }
}

/// One parent's results, each under a [`secret_hash`](super::secret_hash) of its inputs. The default remembers nothing.
#[derive(Default)]
pub struct Remembered(Mutex<Option<(Retention, HashMap<u64, Entry>)>>);

struct Entry {
    value: Arc<dyn Any + Send + Sync>,
    /// Whether the present plan has needed it.
    is_used: bool,
    _memory: OwnedSemaphorePermit,
}

impl Remembered {
    /// Starts with no results.
    pub fn new(retention: &Retention) -> Self {
        Self(Mutex::new(Some((retention.clone(), HashMap::new()))))
    }

    /// Whether it takes results at all.
    pub fn is_on(&self) -> bool {
        self.0.lock().is_some()
    }

    /// Forgets everything, and takes nothing more.
    pub fn turn_off(&self) {
        self.0.lock().take();
    }

    /// Returns a result, and keeps it for the next plan.
    pub fn get<T: Any + Send + Sync>(&self, key: u64) -> Option<Arc<T>> {
        let mut all = self.0.lock();
        let entry = all.as_mut()?.1.get_mut(&key)?;
        entry.is_used = true;
        entry.value.clone().downcast().ok()
    }

    /// Keeps a result if the host has the memory for it. `contents` is what it holds on the heap.
    pub fn insert<T: Any + Send + Sync>(&self, key: u64, contents: impl Hash, value: impl FnOnce() -> Arc<T>) {
        let Some((retention, entries)) = &mut *self.0.lock() else { return };
        entries.remove(&key);
        let mut bytes = Size(ENTRY_BYTES + size_of::<T>());
        contents.hash(&mut bytes);
        if let Ok(_memory) = retention.free.clone().try_acquire_many_owned(bytes.0.try_into().unwrap_or(u32::MAX)) {
            entries.insert(key, Entry { value: value(), is_used: true, _memory });
        }
    }

    /// Forgets what the plan that has just been made did not need.
    pub fn end_plan(&self) {
        let Some((_, entries)) = &mut *self.0.lock() else { return };
        entries.retain(|_, entry| std::mem::take(&mut entry.is_used));
        entries.shrink_to(2 * entries.len());
    }

    /// Whether it has enough results to be kept until the next reconcile.
    pub fn is_worth_keeping(&self) -> bool {
        self.0.lock().as_ref().is_some_and(|(retention, entries)| entries.len() >= retention.fewest)
    }
}

/// Estimates a value's memory from the pieces that it would hash.
struct Size(usize);

impl Hasher for Size {
    fn write(&mut self, bytes: &[u8]) {
        self.0 += bytes.len() + 16;
    }

    fn finish(&self) -> u64 {
        self.0 as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn insert(remembered: &Remembered, key: u64, bytes: usize) {
        let text = Arc::new("x".repeat(bytes));
        remembered.insert(key, &text, || text.clone());
    }

    #[test]
    fn a_result_lasts_for_as_long_as_each_plan_needs_it() {
        let remembered = Remembered::new(&Retention::new(1 << 20, 2));
        [1, 2].into_iter().for_each(|key| insert(&remembered, key, 10));
        remembered.end_plan();
        assert!(remembered.is_worth_keeping() && remembered.get::<String>(1).is_some());
        remembered.end_plan();
        assert_eq!([1, 2].map(|key| remembered.get::<String>(key).is_some()), [true, false]);
        assert!(!remembered.is_worth_keeping());
    }

    #[test]
    fn parents_share_one_limit_and_a_parent_that_goes_makes_room() {
        let retention = Retention::new(15_000, 0);
        let [first, second] = [(); 2].map(|()| Remembered::new(&retention));
        insert(&first, 1, 10_000);
        insert(&second, 1, 10_000);
        assert!(first.get::<String>(1).is_some() && second.get::<String>(1).is_none());
        drop(first);
        insert(&second, 1, 10_000);
        assert!(second.get::<String>(1).is_some());
    }
}
