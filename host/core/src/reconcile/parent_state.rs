//! What a host keeps about a parent between reconciles.

use super::dropped::Dropped;
use super::events::Recorded;
use super::handovers::Posted;
use super::write_backoff::WriteBackoff;
use crate::cache::Subscription;
use crate::model::{Kind, Packed, Reason, Remembered};
use crate::plugins::PluginSet;
use internment::ArcIntern;
use std::collections::BTreeSet;
use std::sync::Arc;

/// What is kept about a parent between reconciles. A host can lose it all at any time.
#[derive(Default)]
pub struct ParentState {
    /// Kept so that the parent is woken when anything that it read changes.
    pub _subscriptions: Box<[Subscription]>,
    /// The last version whose inventory is known to be the right one.
    pub parent: Option<Arc<Packed>>,
    pub marks: Box<[u64]>,
    pub in_order: Box<[u64]>,
    pub remembered: Option<Arc<Remembered>>,
    /// None if any change to the plugins calls for a new plan.
    pub basis: Option<Basis>,
    pub backoff: WriteBackoff,
    pub dropped: Dropped,
    pub posted: Option<Box<Posted>>,
    pub events: Recorded,
    /// Reconciles in a row that called for a retry.
    pub failures: u32,
    /// The last problem that was logged.
    pub reported: Option<Box<Reason>>,
}

/// The plugins that a leader made a parent's last plan with.
pub struct Basis {
    pub plugins: Arc<PluginSet>,
    /// The kinds that the plan needed plugins for.
    pub kinds: ArcIntern<BTreeSet<Kind>>,
    /// The leader's term.
    pub term: u64,
}

impl Basis {
    /// Whether the plan holds with these plugins too. If so it moves on to them, so that the old ones can be freed.
    pub fn carries_over(&mut self, plugins: &Arc<PluginSet>, term: Option<u64>) -> bool {
        let holds = term == Some(self.term) && self.plugins.is_same_for(plugins, &self.kinds);
        if holds {
            self.plugins = plugins.clone();
        }
        holds
    }
}
