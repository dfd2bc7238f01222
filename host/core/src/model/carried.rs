//! Fingerprints that one reconcile hands to the next. One that a reconcile neither adds nor renews is forgotten.

use parking_lot::Mutex;
use std::collections::HashSet;

/// A set of fingerprints, each of which lasts until the end of the next reconcile.
#[derive(Default)]
pub struct Carried {
    /// Those of the last reconcile, sorted.
    earlier: Box<[u64]>,
    current: Mutex<HashSet<u64>>,
}

impl Carried {
    /// Starts from what [`Self::take`] gave at the end of the last reconcile.
    pub fn new(earlier: Box<[u64]>) -> Self {
        Self { earlier, current: Mutex::default() }
    }

    /// Adds a fingerprint for this reconcile and the next.
    pub fn add(&self, fingerprint: u64) {
        self.current.lock().insert(fingerprint);
    }

    /// Whether the last reconcile had it. If so, this one has it too.
    pub fn renew(&self, fingerprint: u64) -> bool {
        let was_there = self.earlier.binary_search(&fingerprint).is_ok();
        if was_there {
            self.add(fingerprint);
        }
        was_there
    }

    /// Whether this reconcile has it.
    pub fn has(&self, fingerprint: u64) -> bool {
        self.current.lock().contains(&fingerprint)
    }

    /// Removes and returns the fingerprints for the next reconcile.
    pub fn take(&self) -> Box<[u64]> {
        let mut all = Box::from_iter(std::mem::take(&mut *self.current.lock()));
        all.sort_unstable();
        all
    }
}
