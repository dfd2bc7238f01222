//! One round for one parent: its stages, in order.

use super::children::{wanted, waves};
use super::outcome::{Channel, Lifecycle, Plan};
use super::ownership::authority::Authority;
use super::ownership::claim;
use super::parent::drift_memo::DriftMemo;
use super::parent::{Parent, holds, record, signals, status, unlisted, witness};
use super::removal::{protection, pruning, teardown};
use super::steps;
use crate::apply::Owner;
use crate::evaluate::{Calls, Context, Guarded, Readiness, Subject, bounded, guards, policy};
use crate::finding::{Cause, Finding};
use crate::model::inventory::Inventory;
use crate::model::secrets::Redactor;
use crate::model::{Object, ObjectRef, Remembered, annotations, limits, names};
use crate::plugins::contract::ControllerAnswer;
use crate::plugins::{Controlled, PluginSet, Registration};
use crate::ports::Ports;
use kube_core::SelectorExt;
use std::sync::Arc;

/// Plans the rounds of one reconcile.
pub struct Planner {
    pub(crate) calls: Arc<Calls>,
    pub(crate) plugins: Arc<PluginSet>,
    pub(crate) drift_memo: Arc<DriftMemo>,
}

/// A controller that has business with a parent.
struct Assignment<'a> {
    registration: &'a Registration,
    controlled: &'a Controlled,
    channel: Channel,
    /// It has lost the label by which the controller selects, and is to be torn down for that.
    is_unselected: bool,
}

impl Planner {
    /// Makes a planner that reads through these ports and asks these plugins.
    pub fn new(ports: Ports, plugins: Arc<PluginSet>) -> Self {
        Self::remembering(ports, plugins, Arc::default())
    }

    /// Makes a planner that starts from what one parent's earlier plans have worked out.
    pub fn remembering(ports: Ports, plugins: Arc<PluginSet>, remembered: Arc<Remembered>) -> Self {
        Self { calls: Calls::new(ports, plugins.clone(), remembered), plugins, drift_memo: Arc::default() }
    }

    /// Makes later plans with these plugins.
    pub(crate) fn use_plugins(&mut self, plugins: Arc<PluginSet>) {
        if !Arc::ptr_eq(&plugins, &self.plugins) {
            self.calls = Calls::new(self.calls.ports.clone(), plugins.clone(), self.calls.remembered.clone());
            self.plugins = plugins;
        }
    }

    pub(crate) fn ports(&self) -> &Ports {
        &self.calls.ports
    }

    /// Returns what masks the Secret values that the plugins have seen.
    pub fn redactor(&self) -> &Redactor {
        &self.calls.redactor
    }

    /// Whether the canary of this plugin was chosen for an object.
    pub fn gave_to_canary(&self, plugin: &str, object: &ObjectRef) -> bool {
        self.calls.given_to_canaries.lock().contains(&(plugin.into(), object.clone()))
    }

    /// Plans one round. `earlier` is the parent as it was last seen, whose inventory stands in if `kubectl replace` has dropped it.
    pub async fn plan(&self, controller: &str, object: &Arc<Object>, earlier: Option<&Object>) -> Plan {
        // A reconcile that kept its memory while it waited for an instance could wait for ever.
        self.calls.ports.worker.iter().for_each(|worker| worker.memory().clear());
        let plan = self.if_assigned(controller, object, async |assignment| {
            let protect = || protection::plan(&self.calls, controller, assignment.controlled, object);
            if self.plugins.may_have_guards()
                && let Some(plan) = protect().await
            {
                return plan;
            }
            let plan = match self.parent(assignment, object, earlier).await {
                Ok(parent) => plan_for(&parent, assignment.channel).await,
                Err(finding) => Plan::stopped(finding),
            };
            // A plan that goes well protects its children itself.
            let is_stuck = plan.writes().next().is_none() && !plan.is_applied();
            if is_stuck { protect().await.unwrap_or(plan) } else { plan }
        });
        let plan = plan.await;
        self.calls.remembered.end_plan();
        plan
    }

    /// A plan that only reports why there can be no other.
    pub async fn stopped(&self, controller: &str, object: &Object, finding: Finding) -> Plan {
        self.if_assigned(controller, object, async |_| Plan::stopped(finding)).await
    }

    /// Why an object is not healthy, as its rules and its policy judge it.
    pub async fn judge(&self, parent: &Arc<Object>, live: &Arc<Object>) -> Option<Finding> {
        let (target, now) = (live.reference.clone(), self.calls.ports.clock.now());
        let subject = Subject {
            target,
            live: Some(live.clone()),
            memo: None,
            parent: Some(parent.clone()),
            requester: None,
            now,
        };
        match policy::health(&self.calls, subject).await.map(|health| policy::readiness(&self.calls, &health)) {
            Ok(Readiness::Ready) => None,
            Ok(Readiness::Unready(finding)) | Err(finding) => Some(finding),
        }
    }

    async fn if_assigned(&self, name: &str, object: &Object, plan: impl AsyncFnOnce(&Assignment) -> Plan) -> Plan {
        match self.assignment(name, object).await {
            Ok(Some(assignment)) => {
                let (channel, counts_children) = (assignment.channel, assignment.controlled.counts_children);
                let plan = plan(&assignment).await;
                Plan { channel, counts_children, warnings: self.calls.take_warnings(), ..plan }
            }
            Ok(None) => Plan { lifecycle: Lifecycle::Finished, ..Plan::default() },
            Err(finding) => Plan::stopped(finding),
        }
    }

    async fn assignment(&self, name: &str, object: &Object) -> Result<Option<Assignment<'_>>, Finding> {
        let (kind, labels) = (&object.reference.kind, &object.meta.labels);
        // An aggregated API's status may well be the plugin's.
        let is_of_kubernetes = !kind.may_be_custom() || kind.group().ends_with(".k8s.io");
        let mut is_status_taken = (is_of_kubernetes && self.calls.ports.server.is_built_in(kind).await?)
            || !self.calls.ports.reads.kind_info(kind).await?.has_status;
        for (registration, controlled) in self.calls.plugins_for(kind).controllers(kind) {
            let is_in_scope = controlled.selector().matches(labels)
                && self.calls.is_in_scope(&registration.scope, &object.reference, labels).await?;
            let owns_status = is_in_scope && controlled.status && !is_status_taken;
            is_status_taken |= owns_status;
            // An object that has left the scope is left alone, but its deletion must still finish.
            let is_unselected = controlled.tears_down_unselected() && !controlled.selector().matches(labels);
            let must_finish =
                || (object.is_terminating() || is_unselected) && object.has_finalizer(&names::finalizer(name));
            if registration.name == name && (is_in_scope || must_finish()) {
                let channel = if owns_status { Channel::Status } else { Channel::Events };
                return Ok(Some(Assignment { registration, controlled, channel, is_unselected }));
            }
        }
        Ok(None)
    }

    async fn parent(
        &self,
        Assignment { registration, controlled, is_unselected, .. }: &Assignment<'_>,
        object: &Arc<Object>,
        earlier: Option<&Object>,
    ) -> Result<Arc<Parent>, Finding> {
        self.redactor().learn(object.json());
        let controller = self.calls.version_for(registration, &object.reference, &object.meta.labels).await?;
        // A canary may say otherwise than the active version.
        let kind = &object.reference.kind;
        let in_version = controller.manifest.controllers.iter().find(|it| it.kind.is(kind.group(), &kind.name));
        let authority = Authority::of(object, in_version.unwrap_or(controlled).account.as_deref())?;
        let owner = Owner::new(&registration.name, object);
        let mut inventory = stored_inventory(&registration.name, object, earlier)?;
        let unlisted = unlisted::fill_in(&mut inventory, &owner, &*self.calls.ports.reads).await?;
        Ok(Arc::new(Parent {
            object: object.clone(),
            controller,
            inventory,
            unlisted,
            owner,
            authority,
            needs_tracking: !controlled.label_selector.is_empty(),
            is_torn_down_unselected: controlled.tears_down_unselected(),
            is_leaving: object.is_terminating() || *is_unselected,
            now: self.calls.ports.clock.now(),
            calls: self.calls.clone(),
            drift_memo: self.drift_memo.clone(),
        }))
    }
}

fn stored_inventory(controller: &str, parent: &Object, earlier: Option<&Object>) -> Result<Inventory, Finding> {
    let stored = Inventory::of(parent, controller).map_err(|error| Finding::invalid("InvalidInventory", error))?;
    let remembered =
        || Inventory::of(earlier.filter(|earlier| earlier.meta.uid == parent.meta.uid)?, controller).ok()?;
    // A finalizer whose inventory is lost may be there for the plugin's cleanup.
    let lost = || Inventory { finalize: parent.has_finalizer(&names::finalizer(controller)), ..Inventory::default() };
    Ok(stored.or_else(remembered).unwrap_or_else(lost))
}

async fn plan_for(parent: &Arc<Parent>, channel: Channel) -> Plan {
    let obstacle = stopping_annotation(&parent.object);
    if parent.object.is_terminating() || (parent.is_leaving && obstacle.is_none()) {
        return teardown::plan(parent, channel).await.unwrap_or_else(Plan::stopped);
    }
    let obstacle = match obstacle {
        None => parent.authority.check_account(parent.ports(), parent.home()).await.err(),
        obstacle => obstacle,
    };
    let (mut plan, wanted) = match obstacle {
        Some(finding) => (Plan::stopped(finding), would_want(parent).await.unwrap_or_default()),
        None => (reconcile(parent).await, Vec::new()),
    };
    if plan.wanted.is_empty() && !plan.general.is_empty() {
        plan.notices.extend(claim::standing_requests(parent, &wanted).await);
    }
    plan
}

/// Asks which children a stopped parent would have, unless the call could send a request.
async fn would_want(parent: &Arc<Parent>) -> Option<Vec<ObjectRef>> {
    let Parent { controller, object, .. } = &**parent;
    if parent.ports().history.is_none() || controller.grants.may_send() {
        return None;
    }
    let answer = parent.context().reconcile(object.json()).await.ok()?;
    let wanted = wanted::read(parent, answer.children, Vec::new()).await.ok()?;
    Some(wanted.iter().filter(|child| child.is_located).map(|child| child.target.clone()).collect())
}

/// Says why a parent's annotations stop it, if it is paused or one of them is not understood.
fn stopping_annotation(parent: &Object) -> Option<Finding> {
    if parent.annotation(names::PAUSED) == Some("true") {
        return Some(Finding::new(Cause::Paused, "Paused", format!("the annotation {} is set", names::PAUSED)));
    }
    let slip = parent.meta.annotations.iter().find_map(|(key, value)| annotations::slip(key, value))?;
    let code = if slip.meant == names::PRUNE { "InvalidPrune" } else { "InvalidAnnotation" };
    Some(Finding::invalid(code, format!("nothing is written or pruned: {}", slip.message)))
}

async fn reconcile(parent: &Arc<Parent>) -> Plan {
    let (context, object) = (parent.context(), &parent.object);
    let plan = match context.reconcile(object.json()).await {
        Err(finding) => Plan::stopped(too_deep(object).unwrap_or(finding)),
        Ok(answer) => {
            let recheck_after = answer.recheck_after.map(bounded);
            Plan { recheck_after, ..carry_through(parent, &context, answer).await.unwrap_or_else(Plan::stopped) }
        }
    };
    Plan { seen: context.snapshot(None), ..plan }
}

/// An error means that the answer as a whole cannot be trusted, and nothing at all is written.
async fn carry_through(parent: &Parent, call: &Context, answer: ControllerAnswer) -> Result<Plan, Finding> {
    let wanted = wanted::read(parent, answer.children, answer.keep).await?;
    call.check_memo(answer.memo.as_deref())?;
    let own = status::controllers_part(parent, Some(answer.status.as_deref().unwrap_or("{}")))?;
    let (events, gauges) = (signals::events(parent, &answer.events)?, signals::gauges(parent, answer.gauges)?);
    let (steps, halted) = steps::of_controller(parent, call, &answer.steps).await?;
    let own_fields = record::own_fields(parent, answer.own_fields.as_deref()).await?;
    let holds = holds::plan(parent, answer.holds).await?;
    let converged = waves::converge(parent, &wanted).await;
    let pruned = pruning::plan(parent, &wanted, &converged.plans).await;
    let unfinished = converged.unfinished() + pruned.removal.entries.len() + steps.len();

    let mut next = Inventory {
        children: converged.entries.into_iter().chain(pruned.removal.entries).collect(),
        holds: holds.held,
        memo: answer.memo,
        conditions: own.conditions.clone(),
        finalize: answer.needs_finalizer,
        deadline_ms: answer.deletion_deadline_ms,
        ..Inventory::default()
    };
    let guarded = guards::of_any(&parent.calls, next.children.keys()).await;
    let (had_witness, has_detached) = (parent.inventory.witness, next.children.values().any(|entry| entry.detached));
    let needs_witness =
        guarded == Guarded::Yes || witness::has_outside_child(&parent.owner, &next) || (had_witness && has_detached);
    let witness = witness::plan(parent.ports(), &parent.owner, had_witness, needs_witness).await;
    next.witness = witness.exists;
    // Without a finalizer, the garbage collector would delete a child that another parent or a rule has a say in.
    let is_awaited = |child| parent.ports().adopter(child, &parent.owner).is_some();
    let needs_finalizer = next.needs_finalizer()
        || (parent.is_torn_down_unselected && next != Inventory::default())
        || next.children.keys().any(is_awaited)
        || guarded >= Guarded::Unknown
        || (guarded == Guarded::NotKnownYet && parent.has_finalizer());
    let next = unlisted::fit(parent, next, &pruned.findable)?;
    let waiting = answer.waiting.map(|reason| parent.calls.finding(Cause::Waiting, &reason));
    let obstacles = [halted, own.refusal, own_fields.clone().err(), witness.problem];
    let plan = Plan {
        holds: next.holds.clone(),
        unfinished,
        wanted: converged.plans,
        leaving: pruned.removal.plans,
        pruning: pruned.obstacle,
        general: waiting.into_iter().chain(holds.findings).chain(obstacles.into_iter().flatten()).collect(),
        status: own.fields,
        conditions: own.conditions,
        steps,
        events,
        gauges,
        notices: converged.requests.into_iter().chain(pruned.removal.offers).collect(),
        freshness: record::freshness(parent, &next, needs_finalizer).max(converged.freshness),
        ..Plan::default()
    };
    let record = parent.record(&next, needs_finalizer, own_fields.unwrap_or_default());
    // The record fails if the parent has been orphaned meanwhile, and the witness then stays to show that.
    let (late, early): (Vec<_>, Vec<_>) = witness.write.into_iter().partition(|write| write.op.deletes());
    Ok(plan.after(parent.ports(), early.into_iter().chain(record).chain(holds.writes).chain(late)))
}

/// A plugin cannot parse such a parent, and is not to blame for that.
fn too_deep(parent: &Object) -> Option<Finding> {
    parent.value().is_null().then(|| Finding::invalid("TooDeep", limits::too_deep()))
}
