//! The children that a parent has dropped: whether they may go yet, and if not, what they wait for.

use super::deletion::{Clearance, Horizon};
use super::stages::{Leaving, Removal, Survey};
use super::{deletion, stages};
use crate::finding::Finding;
use crate::model::{ObjectRef, annotations, names};
use crate::plan::children::wanted::Wanted;
use crate::plan::outcome::{ChildPlan, Role};
use crate::plan::parent::{Parent, unlisted};
use crate::plugins::Prune;
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

pub struct Pruned {
    pub removal: Removal,
    pub obstacle: Option<Finding>,
    /// The dropped children that their marks would find again, if the inventory had no room for them.
    pub findable: BTreeSet<ObjectRef>,
}

/// `plans` has the outcome of each of `wanted`.
pub async fn plan(parent: &Parent, wanted: &[Arc<Wanted>], plans: &[ChildPlan]) -> Pruned {
    let (located, unknown): (Vec<_>, Vec<_>) = wanted.iter().partition(|child| child.is_located);
    let located: HashSet<_> = located.iter().map(|child| &child.target).collect();
    let unlocated = parent.inventory.children.keys().filter(|target| !located.contains(target));
    let (perhaps_wanted, dropped): (Vec<_>, Vec<_>) =
        unlocated.partition(|target| unknown.iter().any(|child| child.may_be(target)));

    let Survey { mut removal, leaving } = stages::survey(parent, dropped).await;
    removal.entries.extend(perhaps_wanted.into_iter().map(|it| (it.clone(), parent.inventory.children[it].clone())));
    // A restore may have dropped a child's ownerReference, and then only a finalizer takes it along with its parent.
    for child in leaving.iter().filter(|it| it.live.as_ref().is_ok_and(|it| !parent.owner.is_attached(&it.object))) {
        removal.entries.entry(child.target.clone()).or_default().detached = true;
    }
    let is_findable =
        |it: &&Leaving| it.live.as_ref().is_ok_and(|live| unlisted::is_findable(&live.object, &parent.owner));
    let findable = leaving.iter().filter(is_findable).map(|it| it.target.clone()).collect();

    let delays = delays(parent, &leaving);
    let judged = judge(parent, plans, &leaving, Horizon::Now);
    let foreseen =
        || judge(parent, plans, &leaving, Horizon::Foreseen).ok().filter(|_| parent.ports().mode.shows_later_writes());
    let (clearance, horizon) = match judged {
        Ok(clearance) => (clearance, Horizon::Now),
        Err(obstacle) => match foreseen() {
            Some(clearance) => (clearance, Horizon::Foreseen),
            None => return Pruned { removal, obstacle, findable },
        },
    };
    // A child of an unknown kind may be the namesake that was dropped, with its kind misspelt.
    let namesake = |it: &Leaving| unknown.iter().find(|child| child.target.name == it.target.name);
    let (doubted, leaving): (Vec<_>, Vec<_>) = leaving.into_iter().partition(|it| namesake(it).is_some());
    let obstacle = doubted.first().and_then(namesake).and_then(|child| waits(&doubted, &child.target, "applied"));
    let mut needed = None;
    let leaving = Vec::from_iter(leaving.into_iter().filter(|it| {
        let finding = still_needed(it, wanted);
        finding.map(|finding| needed.get_or_insert(finding)).is_none()
    }));
    let obstacle = obstacle.or(needed);

    let first = removal.plans.len();
    let entries = removal.entries.clone();
    let mut removal = stages::remove(parent, Survey { removal, leaving }, Some(&clearance)).await;
    if horizon == Horizon::Foreseen {
        let later = Finding::waiting("Pending", "it is pruned later");
        removal.plans[first..].iter_mut().for_each(|plan| plan.defer(later.clone()));
        removal.entries = entries;
    }
    for plan in removal.plans[first..].iter_mut().filter(|plan| !plan.writes().is_empty()) {
        let Some(left) = delays.get(&plan.target) else { continue };
        let waiting = Finding::waiting("PruningWaits", "it goes in a moment, unless another parent asks for it");
        plan.defer(Finding { recheck_after: Some(*left), ..waiting });
        let stored = parent.inventory.children[&plan.target].memo.clone();
        removal.entries.entry(plan.target.clone()).or_default().memo = stored;
    }
    Pruned { removal, obstacle, findable }
}

/// Deleting a Namespace or a CRD deletes everything in it.
fn still_needed(dropped: &Leaving, wanted: &[Arc<Wanted>]) -> Option<Finding> {
    let (target, live) = (&dropped.target, &dropped.live.as_ref().ok()?.object);
    let defined = target.kind.is_crd().then(|| (live.at("/spec/group"), live.at("/spec/names/kind")));
    let holds = |child: &&ObjectRef| match &defined {
        Some((group, kind)) => *group == child.kind.group() && *kind == child.kind.name,
        None => child.namespace() == Some(&target.name),
    };
    if annotations::is_kept(live) || (defined.is_none() && !target.kind.is("", "Namespace")) {
        return None;
    }
    let child = wanted.iter().map(|child| &child.target).find(holds)?;
    let message = format!("{target} is not pruned, since {child} would go with it; drop both, or neither");
    Some(Finding::invalid("StillNeeded", message))
}

/// The error is what to report, which is nothing if only chunks wait.
fn judge(
    parent: &Parent,
    wanted: &[ChildPlan],
    leaving: &[Leaving],
    horizon: Horizon,
) -> Result<Clearance, Option<Finding>> {
    let prune = mode(parent);
    let count = leaving.iter().filter(|it| it.role == Role::Child).count();
    let may_be_empty =
        parent.controller.manifest.allow_empty || parent.object.annotation(names::ALLOW_EMPTY) == Some("true");
    if count > 0 && !may_be_empty && wanted.iter().all(|child| child.role == Role::Input) {
        let (name, annotation) = (&parent.controller.name, names::ALLOW_EMPTY);
        let message = format!(
            "plugin {name} wants no children, which would prune all {count}; to allow that, annotate this object {annotation}=true"
        );
        return Err(Some(Finding::invalid("EmptyPlan", message)));
    }
    let state = if prune == Prune::WhenReady { "ready" } else { "applied" };
    deletion::clearance(prune, wanted, horizon).map_err(|child| waits(leaving, &child.target, state))
}

fn mode(parent: &Parent) -> Prune {
    let asked = parent.object.annotation(names::PRUNE).map(StrDeserializer::<Error>::new);
    asked.and_then(|text| Prune::deserialize(text).ok()).unwrap_or(parent.controller.manifest.prune)
}

/// Returns how long each of these children still waits for another parent to ask for it, if it does.
fn delays(parent: &Parent, leaving: &[Leaving]) -> BTreeMap<ObjectRef, Duration> {
    // Such a controller may rely on a child being gone before its successor comes.
    let is_urgent = parent.controller.manifest.prune == Prune::AtOnce && mode(parent) == Prune::AtOnce;
    let Some(history) = parent.ports().history.as_ref().filter(|_| !is_urgent) else { return BTreeMap::new() };
    let can_move =
        |it: &&Leaving| it.role == Role::Child && it.live.as_ref().is_ok_and(|it| !it.object.is_terminating());
    let delays = leaving.iter().filter(can_move).map(|it| (it.target.clone(), history.prune_delay(&it.target)));
    delays.filter(|(_, left)| !left.is_zero()).collect()
}

fn waits(leaving: &[Leaving], obstacle: &ObjectRef, state: &str) -> Option<Finding> {
    let mut children = leaving.iter().filter(|it| it.role == Role::Child);
    let first = &children.next()?.target;
    let more =
        Some(children.count()).filter(|more| *more > 0).map(|more| format!(" and {more} more")).unwrap_or_default();
    Some(Finding::waiting("PruningWaits", format!("pruning of {first}{more} waits for {obstacle} to be {state}")))
}
