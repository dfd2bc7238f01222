//! The memory that reconciles may use together.
//!
//! Work says what it is about to need. That comes from a pool while it lasts, and otherwise the work waits to be the one
//! that may overdraw. That one never waits for memory again, so none can wait for ever.

use super::shares::{Shares, Slot, tenant};
use parking_lot::Mutex;
use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// How much memory work may use without being counted, and so without waiting.
const ALLOWANCE: usize = 4 << 20;

/// The pool of memory that all reconciles share.
pub struct Budget {
    /// The free memory, at a permit a byte.
    pool: Arc<Semaphore>,
    overdraft: Arc<Shares>,
    return_pages: fn(),
}

/// What one piece of work has of the budget.
pub struct Account {
    budget: Arc<Budget>,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    bytes: usize,
    permits: Vec<OwnedSemaphorePermit>,
    overdraft: Option<Slot>,
}

impl Budget {
    /// Makes a pool of this size. `return_pages` gives freed memory back to the system after large work.
    pub fn new(bytes: usize, return_pages: fn()) -> Arc<Self> {
        Arc::new(Self { pool: Arc::new(Semaphore::new(bytes)), overdraft: Shares::new(1), return_pages })
    }

    /// Gives freed memory back to the system. The allocator does that only as it is next used, which may be never.
    pub(crate) fn return_pages(&self) {
        (self.return_pages)();
    }

    /// Opens an empty account.
    pub(crate) fn account(self: &Arc<Self>) -> Account {
        Account { budget: self.clone(), held: Mutex::default() }
    }
}

impl Account {
    /// Raises the account to this many bytes, if that takes no waiting.
    pub(crate) fn try_raise(&self, bytes: usize) -> bool {
        let mut held = self.held.lock();
        if bytes <= ALLOWANCE.max(held.bytes) || held.overdraft.is_some() {
            return true;
        }
        let more = u32::try_from(bytes - held.bytes).ok();
        match more.and_then(|more| self.budget.pool.clone().try_acquire_many_owned(more).ok()) {
            Some(permit) => {
                held.bytes = bytes;
                held.permits.push(permit);
            }
            None => held.overdraft = self.budget.overdraft.try_take(&tenant()),
        }
        held.bytes == bytes || held.overdraft.is_some()
    }

    /// Waits to be the one account that may use more than the pool has.
    pub(crate) async fn overdraw(&self) {
        let overdraft = self.budget.overdraft.take(&tenant()).await;
        self.held.lock().overdraft = Some(overdraft);
    }

    /// Gives everything back.
    pub(crate) fn clear(&self) {
        let held = std::mem::take(&mut *self.held.lock());
        if held.bytes > 0 || held.overdraft.is_some() {
            self.budget.return_pages();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_account_may_overdraw_and_small_work_never_waits() {
        let budget = Budget::new(3 * ALLOWANCE, || ());
        let [fits, overdraws, waits] = [(); 3].map(|()| budget.account());
        assert!(fits.try_raise(2 * ALLOWANCE) && overdraws.try_raise(2 * ALLOWANCE) && overdraws.try_raise(usize::MAX));
        assert!(waits.try_raise(ALLOWANCE) && !waits.try_raise(2 * ALLOWANCE));
        fits.clear();
        assert!(waits.try_raise(2 * ALLOWANCE) && !waits.try_raise(4 * ALLOWANCE));
        overdraws.clear();
        assert!(waits.try_raise(4 * ALLOWANCE));
    }
}
