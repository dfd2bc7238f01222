//! Versions that are on trial beside a running plugin, and what the engine has seen of them.

use super::{Plugin, Scope};
use crate::model::ObjectRef;
use parking_lot::Mutex;
use std::{collections::BTreeMap, sync::Arc};
use tokio::sync::Notify;

/// A version that may follow the active one.
pub struct Candidate {
    pub plugin: Arc<Plugin>,
    /// The objects that it acts on. None for a shadow, which sees them all and acts on none.
    pub canary: Option<Scope>,
    /// By controller and parent.
    outcomes: Mutex<BTreeMap<(String, ObjectRef), Outcomes>>,
    changed: Arc<Notify>,
}

pub type Outcomes = Vec<(ObjectRef, Outcome)>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Agreed,
    /// With what the candidate would do otherwise.
    Differed(String),
    Failed(String),
}

impl Candidate {
    pub fn new(plugin: Arc<Plugin>, canary: Option<Scope>, changed: Arc<Notify>) -> Arc<Self> {
        Arc::new(Self { plugin, canary, outcomes: Mutex::default(), changed })
    }

    /// Replaces what is known about one parent and its children.
    pub fn record(&self, controller: &str, parent: &ObjectRef, outcomes: Outcomes) {
        let (mut all, key) = (self.outcomes.lock(), (controller.to_owned(), parent.clone()));
        let earlier = if outcomes.is_empty() { all.remove(&key) } else { all.insert(key, outcomes.clone()) };
        if earlier.unwrap_or_default() != outcomes {
            self.changed.notify_one();
        }
    }

    /// Replaces what is known about an object that someone else writes. There is no end to those, so not all count.
    pub fn record_request(&self, object: &ObjectRef, outcome: Outcome) {
        const MOST: usize = 10_000;
        const WRITER: &str = "(admission)";
        let has_room = {
            let all = self.outcomes.lock();
            all.len() < MOST || all.contains_key(&(WRITER.into(), object.clone()))
        };
        if has_room {
            self.record(WRITER, object, vec![(object.clone(), outcome)]);
        }
    }

    pub fn for_each_outcome(&self, mut visit: impl FnMut(&ObjectRef, &Outcome)) {
        self.outcomes.lock().values().flatten().for_each(|(object, outcome)| visit(object, outcome));
    }
}

/// The version before the active one, which comes back if the active one breaks where it did not.
pub struct Probation {
    pub previous: Arc<Plugin>,
    /// When the active version took over. Only parents from before then were the previous one's.
    pub since: jiff::Timestamp,
    verdict: Mutex<Option<String>>,
    changed: Arc<Notify>,
}

impl Probation {
    /// Later, a breakage is likelier to come from an odd object, and going back a version would be a surprise.
    const LENGTH: jiff::SignedDuration = jiff::SignedDuration::from_hours(1);

    pub fn new(previous: Arc<Plugin>, since: jiff::Timestamp, changed: Arc<Notify>) -> Arc<Self> {
        Arc::new(Self { previous, since, verdict: Mutex::default(), changed })
    }

    pub fn is_running(since: jiff::Timestamp) -> bool {
        jiff::Timestamp::now().duration_since(since) < Self::LENGTH
    }

    pub fn fail(&self, why: String) {
        self.verdict.lock().get_or_insert(why);
        self.changed.notify_one();
    }

    /// Why the active version has to go, if it does.
    pub fn verdict(&self) -> Option<String> {
        self.verdict.lock().clone()
    }
}
