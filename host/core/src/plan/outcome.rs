//! What the planner returns. Whoever carries it out changes nothing in it.

use super::parent::signals::OwnEvent;
use crate::evaluate::{PolicyNote, Readiness, RuleNote, Seen};
use crate::finding::Finding;
use crate::handover::Notice;
use crate::model::{ObjectRef, Write};
use crate::plugins::Plugin;
use crate::plugins::contract::Gauge;
use crate::ports::{Ports, Withheld};
use serde_json::Value;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

/// One round for one parent.
#[derive(Default)]
pub struct Plan {
    /// The record on the parent, then holds. They go first and in order, and after a failure nothing more may be sent.
    pub prerequisites: Vec<Write>,
    /// The controller's steps. They go next and in order, and a failure stops only the later steps.
    pub steps: Vec<Write>,
    /// What the record says that the parent holds.
    pub holds: BTreeSet<ObjectRef>,
    /// How many children are not ready yet, or not gone yet. While that falls, the parent is getting somewhere.
    pub unfinished: usize,
    /// The children that the parent wants.
    pub wanted: Vec<ChildPlan>,
    /// The children that are being removed or handed over.
    pub leaving: Vec<ChildPlan>,
    /// Why the children that were dropped may not go yet.
    pub pruning: Option<Finding>,
    /// The findings that are about no child.
    pub(crate) general: Vec<Finding>,
    /// The controller's own fields for the status. None leaves the stored ones.
    pub status: Option<Value>,
    /// The types of the conditions that the controller has ever set.
    pub(crate) conditions: BTreeSet<String>,
    /// The Events that the controller asks for.
    pub events: Vec<OwnEvent>,
    /// What the rules that only warn would have done.
    pub warnings: Vec<crate::model::Reason>,
    /// The controller's gauges for this parent.
    pub gauges: Vec<Gauge>,
    /// Where the findings are reported.
    pub channel: Channel,
    /// Whether the status has the counts of children.
    pub(crate) counts_children: bool,
    /// Whether the parent is still this controller's business.
    pub lifecycle: Lifecycle,
    /// What the controller says blocks deletion: how many, and what.
    pub remaining: Option<(u32, Option<String>)>,
    /// The requests and offers of children, for other parents.
    pub notices: Vec<Notice>,
    /// What the controller's call saw, in a preview.
    pub seen: Option<Seen>,
    pub(crate) recheck_after: Option<Duration>,
    pub(crate) freshness: Freshness,
}

/// Where findings go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Channel {
    /// Into the parent's conditions.
    Status,
    /// Into Events on the parent.
    #[default]
    Events,
}

/// Where a parent stands with one controller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lifecycle {
    /// It is being reconciled or torn down.
    #[default]
    Active,
    /// Its deletion has run past its deadline.
    Overdue,
    /// The parent is none of this controller's business, or the writes end that.
    Finished,
}

/// How much of what a plan was made from has to be the API server's own answer, and not the cache's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freshness {
    /// Nothing: the writes' preconditions are enough.
    #[default]
    Cached,
    /// The parent and what plugins read by name, since a child is lost if they are out of date.
    Inputs,
    /// Everything, since a finalizer, a hold or the memory of a child is given up.
    Everything,
}

/// What became of one child.
pub struct ChildPlan {
    /// The child.
    pub target: ObjectRef,
    /// Whether it is a child or an owned input.
    pub role: Role,
    /// What its policy and rules said. None if none was asked.
    pub policy: Option<PolicyNote>,
    /// What it has come to in this round.
    pub outcome: Outcome,
}

/// What an object in the inventory is to its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The controller wants it, or once did.
    Child,
    /// An input that the parent owns: its controller reads it, and the host removes it like a child. It is never
    /// created, and never shown as a child.
    Input,
}

/// What one child comes to in one round.
#[derive(Debug)]
pub enum Outcome {
    /// The API server is known to have it as its policy wants it. Nothing else opens a wave or allows pruning.
    Applied(Readiness),
    /// It has these writes in this round.
    Writing(Vec<Write>),
    /// It has writes, which wait for others.
    Deferred(Finding, Vec<Write>),
    /// There is nothing to write until something else has happened.
    Blocked(Finding),
    /// It could not be decided or written.
    Failed(Finding),
}

impl Plan {
    /// Makes a round that writes nothing, for this reason.
    pub(crate) fn stopped(finding: Finding) -> Self {
        Self { general: vec![finding], ..Self::default() }
    }

    /// Lists every child, owned inputs included.
    pub(crate) fn all_children(&self) -> impl Iterator<Item = &ChildPlan> {
        self.wanted.iter().chain(&self.leaving)
    }

    /// Lists the children, without owned inputs.
    pub fn children(&self) -> impl Iterator<Item = &ChildPlan> {
        self.all_children().filter(|child| child.role == Role::Child)
    }

    /// Groups the children that have writes by kind: first those that leave, then the wanted ones in the controller's
    /// order. One child's writes go in order, and do not depend on another's in the same batch.
    pub(crate) fn batches(&self) -> Vec<Vec<&ChildPlan>> {
        let mut batches = Vec::<Vec<&ChildPlan>>::new();
        // Both have writes only where pruning waits for nothing, and then a slow write must not delay it either.
        for children in [&self.leaving, &self.wanted] {
            let first = batches.len();
            for child in children.iter().filter(|child| !child.writes().is_empty()) {
                match batches[first..].iter_mut().find(|batch| batch[0].target.kind == child.target.kind) {
                    Some(batch) => batch.push(child),
                    None => batches.push(vec![child]),
                }
            }
        }
        batches
    }

    /// Lists every write to send now.
    pub fn writes(&self) -> impl Iterator<Item = &Write> {
        self.prerequisites.iter().chain(&self.steps).chain(self.all_children().flat_map(ChildPlan::writes))
    }

    /// Whether nothing is left to do, but perhaps to wait for children to get ready.
    pub(crate) fn is_applied(&self) -> bool {
        self.general.is_empty()
            && self.pruning.is_none()
            && self.all_children().all(|child| matches!(child.outcome, Outcome::Applied(_)))
    }

    /// Whether it has steps, or writes to children.
    pub(crate) fn writes_beyond_record(&self) -> bool {
        self.writes().count() > self.prerequisites.len()
    }

    /// Says how fresh the reads must have been for the plan to be sent.
    pub(crate) fn freshness(&self) -> Freshness {
        let gives_away = self.notices.iter().any(|notice| matches!(notice, Notice::Offer(_)));
        let loses_something = gives_away || self.writes().any(|write| write.op.deletes());
        self.freshness.max(if loses_something { Freshness::Inputs } else { Freshness::Cached })
    }

    /// Lists why the parent is not ready. Empty if it is.
    pub fn findings(&self) -> Vec<Finding> {
        let prerequisites =
            self.prerequisites.iter().chain(&self.steps).map(|write| pending(write).about(&write.target));
        let children = self.all_children().filter_map(ChildPlan::finding);
        let all = self.general.iter().cloned().chain(children).chain(prerequisites).chain(self.pruning.clone());
        all.map(|finding| if self.lifecycle == Lifecycle::Overdue { finding.overdue() } else { finding }).collect()
    }

    /// Returns the soonest time at which a plugin or a finding wants another reconcile.
    pub fn recheck_after(&self) -> Option<Duration> {
        let of_policies = self.all_children().filter_map(|child| child.policy.as_ref()?.recheck_after);
        let of_findings = self.findings().into_iter().filter_map(|finding| finding.recheck_after);
        let of_rules = self.all_children().flat_map(ChildPlan::rules).filter_map(|rule| rule.recheck_after);
        of_policies.chain(of_rules).chain(of_findings).chain(self.recheck_after).min()
    }

    /// Lists the objects on which a version broke, and how.
    pub fn breakages(&self, version: &Arc<Plugin>, parent: &ObjectRef) -> Vec<(ObjectRef, String)> {
        let is_its = |it: &Finding| it.is_breakage_of(version);
        let describe = |it: Finding| (it.subject.map_or_else(|| parent.clone(), |subject| *subject), it.reason.message);
        self.findings().into_iter().filter(is_its).map(describe).collect()
    }

    /// Puts the prerequisites in. If one is not to be sent now, nothing after it is either.
    pub(crate) fn after(mut self, ports: &Ports, prerequisites: impl IntoIterator<Item = Write>) -> Self {
        for write in prerequisites {
            match ports.withheld(&write).map(Withheld::finding) {
                None => self.prerequisites.push(write),
                Some(None) => {}
                Some(Some(finding)) => {
                    self.general.insert(0, finding);
                    (self.steps, self.events) = Default::default();
                    let children = self.wanted.iter_mut().chain(&mut self.leaving);
                    children.for_each(|child| child.defer(Finding::waiting("Pending", "it waits for its parent")));
                    break;
                }
            }
        }
        self
    }
}

impl ChildPlan {
    /// Returns what each rule made of the child.
    pub fn rules(&self) -> &[RuleNote] {
        self.policy.as_ref().map_or(&[], |note| &note.rules)
    }

    /// Returns the writes to send now.
    pub fn writes(&self) -> &[Write] {
        match &self.outcome {
            Outcome::Writing(writes) => writes,
            Outcome::Applied(_) | Outcome::Deferred(..) | Outcome::Blocked(_) | Outcome::Failed(_) => &[],
        }
    }

    /// Returns what a later round will send, if all goes well.
    pub(crate) fn later_writes(&self) -> &[Write] {
        if let Outcome::Deferred(_, writes) = &self.outcome { writes } else { &[] }
    }

    /// Returns why the child is not ready, if it is not.
    pub fn finding(&self) -> Option<Finding> {
        let finding = match &self.outcome {
            Outcome::Applied(Readiness::Ready) => return None,
            Outcome::Writing(writes) => pending(writes.last()?),
            Outcome::Applied(Readiness::Unready(finding))
            | Outcome::Deferred(finding, _)
            | Outcome::Blocked(finding)
            | Outcome::Failed(finding) => finding.clone(),
        };
        Some(finding.about(&self.target))
    }

    pub(crate) fn forget_later_writes(&mut self) {
        if let Outcome::Deferred(_, writes) = &mut self.outcome {
            *writes = Vec::new();
        }
    }

    /// Makes its writes wait, if it has any.
    pub(crate) fn defer(&mut self, why: Finding) {
        if let Outcome::Writing(writes) = &mut self.outcome {
            self.outcome = Outcome::Deferred(why, std::mem::take(writes));
        }
    }
}

impl Outcome {
    /// Makes the outcome of these writes, less those that are not to be sent now. It is `otherwise` if none would
    /// change anything.
    pub(crate) fn writing(ports: &Ports, writes: impl IntoIterator<Item = Write>, otherwise: Self) -> Self {
        let (mut sendable, mut obstacle) = (Vec::new(), None);
        for write in writes {
            match ports.withheld(&write) {
                None => sendable.push(write),
                Some(withheld) => obstacle = obstacle.or(withheld.finding()),
            }
        }
        if sendable.is_empty() { obstacle.map_or(otherwise, Self::from) } else { Self::Writing(sendable) }
    }

    /// Makes the outcome of a write that nothing can go on without. It is a failure if the write is known to change
    /// nothing.
    pub(crate) fn needing(ports: &Ports, write: Write) -> Self {
        let message = format!("something in the cluster undoes the write to {} it", write.action.name());
        Self::writing(ports, [write], Self::Failed(Finding::invalid("Rejected", message)))
    }
}

impl From<Finding> for Outcome {
    fn from(finding: Finding) -> Self {
        if finding.is_error() { Self::Failed(finding) } else { Self::Blocked(finding) }
    }
}

fn pending(write: &Write) -> Finding {
    match &write.reason {
        Some(reason) => Finding::waiting(&reason.code, &reason.message),
        None => Finding::waiting("Pending", format!("{} pending", write.action.name())),
    }
}
