//! A parent that is being deleted, or has lost the label that its controller tears it down without.
//!
//! 1. The controller's `finalize` runs until it says done, if the inventory says that it has to. Meanwhile it may want
//!    children for its cleanup. A child is removed only by a delete step, or to make way for one of those.
//! 2. That it is done is stored, so that a cleanup Job is not wanted again as soon as it has been removed.
//! 3. The children go, as `removal` orders them. With `--cascade=orphan` they are released.
//! 4. The finalizer and the inventory come off together.
//!
//! Each step starts from what is stored, so a host may die between any two. The list of children is the inventory's and
//! not the controller's, so a missing input cannot stop it. Every write is planned again from the API server's own
//! answers before it is sent, since a cache may not show yet that a child was orphaned.
//!
//! It assumes that the finalizer was stored before the deletion. Without one, the garbage collector does all the work.

use super::deletion::Clearance;
use super::stages::Removal;
use super::{deletion, orphaning, stages};
use crate::evaluate::{Context, Readiness, bounded};
use crate::finding::{Cause, Finding};
use crate::model::ObjectRef;
use crate::model::inventory::Inventory;
use crate::plan::children::wanted::Wanted;
use crate::plan::children::{wanted, waves};
use crate::plan::outcome::{Channel, ChildPlan, Freshness, Lifecycle, Outcome, Plan, Role};
use crate::plan::parent::{Parent, record, signals, status, unlisted, witness};
use crate::plan::steps;
use crate::plugins::Fault;
use crate::plugins::contract::{Step, Teardown};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

pub async fn plan(parent: &Arc<Parent>, channel: Channel) -> Result<Plan, Finding> {
    if !parent.has_finalizer() {
        return match parent.object.meta.finalizers.join(", ") {
            others if others.is_empty() => Ok(Plan { lifecycle: Lifecycle::Finished, ..Plan::default() }),
            others => Err(Finding::waiting("Terminating", format!("it waits for the finalizers {others}"))),
        };
    }
    let stopped = |finding| (Plan::stopped(finding), parent.inventory.clone());
    let (mut plan, mut next) = step(parent).await.unwrap_or_else(stopped);
    let is_done = !next.finalize && next.children.is_empty();
    // The witness has done its work once the inventory says what it showed.
    let is_over = is_done || parent.inventory.orphaning;
    let is_needed = next.witness && !is_over && may_yet_be_orphaned(parent, &plan).await;
    let witness = witness::plan(parent.ports(), &parent.owner, next.witness && is_over, is_needed).await;
    if is_done {
        (plan.lifecycle, next) = (Lifecycle::Finished, Inventory::default());
    }
    // A deadline only changes how the wait is reported.
    match time_left(parent, next.deadline_ms) {
        Some(Duration::ZERO) => plan.lifecycle = Lifecycle::Overdue,
        left => plan.recheck_after = plan.recheck_after.into_iter().chain(left).min(),
    }
    let has_writes = plan.writes().next().is_some();
    if channel == Channel::Events && !has_writes {
        next.blocked = status::summary(&plan);
    }
    let next = unlisted::fit(parent, next, &parent.unlisted)?;
    plan.freshness = if has_writes { Freshness::Everything } else { record::freshness(parent, &next, !is_done) };
    Ok(plan.after(parent.ports(), witness.write.into_iter().chain(parent.record(&next, !is_done, None))))
}

/// Whether a deleted parent is stalled, so that someone may delete it again with `--cascade=orphan`. It then needs its
/// witness back, if a foreground deletion has taken that.
async fn may_yet_be_orphaned(parent: &Parent, plan: &Plan) -> bool {
    parent.object.is_terminating()
        && !parent.object.has_finalizer("foregroundDeletion")
        && plan.findings().iter().any(Finding::is_stalled)
        && !parent.calls.is_terminating(parent.home()).await
}

/// With the inventory to store.
async fn step(parent: &Arc<Parent>) -> Result<(Plan, Inventory), Finding> {
    let Parent { calls, object, inventory, .. } = &**parent;
    let mut next = inventory.clone();
    if !next.orphaning {
        orphaning::find_out(parent, &mut next).await?;
    }
    let clearance = deletion::clearance_to_tear_down(parent, next.orphaning);
    if !next.finalize {
        let survey = stages::survey(parent, inventory.children.keys().collect()).await;
        let removal = stages::remove(parent, survey, clearance.as_ref()).await;
        let unfinished = removal.entries.len();
        let plan = Plan { unfinished, leaving: removal.plans, notices: removal.offers, ..Plan::default() };
        return Ok((plan, Inventory { children: removal.entries, ..next }));
    }
    let context = parent.context();
    let shown = if next.orphaning { orphaning::with_finalizer(object) } else { object.json().into() };
    let Teardown::Blocked(blocked) = context.finalize(&shown).await? else {
        return Ok((Plan::default(), Inventory { finalize: false, ..next }));
    };
    let own = status::controllers_part(parent, blocked.status.as_deref())?;
    let events = signals::events(parent, &blocked.events)?;
    let wanted = wanted::read(parent, blocked.children, Vec::new()).await?;
    let (mut dropped, steps) = dropped_children(parent, &context, blocked.steps, &wanted).await?;
    let (steps, halted) = steps::of_controller(parent, &context, &steps).await?;
    let mut converged = waves::converge(parent, &wanted).await;
    stop_doomed_creates(parent, &mut converged.plans).await;
    let mut removal = make_way(parent, &wanted, &mut converged.plans, clearance.as_ref()).await;
    // The other steps may be what drains a child, so they come first.
    if removal.plans.is_empty() && steps.is_empty() && halted.is_none() {
        removal = remove_children(parent, dropped.iter().collect(), clearance.as_ref()).await;
    } else {
        dropped.clear();
    }
    // The cleanup's children have no ownerReference, and must not raise a doubt later.
    next.cascading |= !wanted.is_empty() && !next.orphaning;
    next.conditions = own.conditions.clone();
    // The new entries come first, since a key that differs only in its version would be kept.
    let unfinished = converged.unfinished() + removal.entries.len();
    let earlier = std::mem::replace(&mut next.children, converged.entries.into_iter().chain(removal.entries).collect());
    for (target, entry) in earlier.into_iter().filter(|(target, _)| !dropped.contains(target)) {
        next.children.entry(target).or_insert(entry);
    }
    let plan = Plan {
        unfinished,
        wanted: converged.plans,
        leaving: removal.plans,
        notices: removal.offers,
        general: [calls.finding(Cause::Waiting, &blocked.reason)]
            .into_iter()
            .chain(halted)
            .chain(own.refusal)
            .collect(),
        status: own.fields,
        conditions: own.conditions,
        steps,
        events,
        remaining: Some((blocked.remaining, blocked.breakdown.map(|text| calls.redactor.scrub(&text)))),
        recheck_after: blocked.recheck_after.map(bounded),
        ..Plan::default()
    };
    Ok((plan, next))
}

/// Sorts a cleanup's steps into the parent's own children that they delete, and the other steps.
async fn dropped_children(
    parent: &Parent,
    call: &Context,
    steps: Vec<Step>,
    wanted: &[Arc<Wanted>],
) -> Result<(BTreeSet<ObjectRef>, Vec<Step>), Finding> {
    let (mut dropped, mut others) = (BTreeSet::new(), Vec::new());
    for step in steps {
        if let Step::Delete(target) = &step
            && let Some((child, _)) = parent.inventory.children.get_key_value(&call.locate(target.clone()).await?)
        {
            if wanted.iter().any(|it| it.may_be(child)) {
                return Err(parent.blame(&Fault::invalid(format!("it both wants and deletes its child {child}"))));
            }
            dropped.insert(child.clone());
        } else {
            others.push(step);
        }
    }
    Ok((dropped, others))
}

/// Removes some children while the controller is still cleaning up, and so still reads its inputs.
async fn remove_children(parent: &Parent, children: Vec<&ObjectRef>, clearance: Option<&Clearance>) -> Removal {
    let mut survey = stages::survey(parent, children).await;
    survey.leaving.retain(|it| it.role == Role::Child);
    stages::remove(parent, survey, clearance).await
}

/// Defers the cleanup's children that come after all others, and removes those others once the rest of the cleanup is ready.
async fn make_way(
    parent: &Parent,
    wanted: &[Arc<Wanted>],
    plans: &mut [ChildPlan],
    clearance: Option<&Clearance>,
) -> Removal {
    let (late, early): (Vec<_>, Vec<_>) = wanted.iter().zip(plans).partition(|(child, _)| child.is_after_children);
    let is_due = early.iter().all(|(_, plan)| matches!(plan.outcome, Outcome::Applied(Readiness::Ready)));
    let mut removal = Removal::default();
    if is_due && !late.is_empty() {
        let others = parent.inventory.children.keys().filter(|it| wanted.iter().all(|child| !child.may_be(it)));
        removal = remove_children(parent, others.collect(), clearance).await;
    }
    if !is_due || !removal.plans.is_empty() {
        let waiting = Finding::waiting("Terminating", "it waits until the other children are gone");
        late.into_iter().for_each(|(_, plan)| plan.defer(waiting.clone()));
    }
    removal
}

/// A terminating namespace takes no new object, and waits for this parent. Only a person can end that.
async fn stop_doomed_creates(parent: &Parent, children: &mut [ChildPlan]) {
    for child in children.iter_mut().filter(|child| !matches!(child.outcome, Outcome::Applied(_))) {
        let (Some(namespace), name) = (child.target.namespace(), &parent.controller.name) else { continue };
        if matches!(parent.reads().child(&child.target).await, Ok(None))
            && parent.calls.is_terminating(Some(namespace)).await
        {
            let only_here = parent.home().map(|home| format!(" -n {home}")).unwrap_or_default();
            let message = format!(
                "it cannot be created, since its namespace is being deleted; do this cleanup by hand, and then run \
                 `trimtab release {name}{only_here}`"
            );
            child.outcome = Outcome::Failed(Finding::invalid("NamespaceTerminating", message));
        }
    }
}

fn time_left(parent: &Parent, deadline_ms: Option<u64>) -> Option<Duration> {
    let waited = Duration::try_from(parent.now.duration_since(parent.object.meta.deletion_timestamp?));
    Some(bounded(Duration::from_millis(deadline_ms?)).saturating_sub(waited.unwrap_or_default()))
}
