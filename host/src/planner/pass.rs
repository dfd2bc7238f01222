//! One pass over one parent.

use super::calls::recheck;
use super::context::Context;
use super::ownership::Owner;
use super::recall::{Recall, Rendering};
use super::wanted::{Wanted, parse_object};
use super::{Action, Authority, Finding, Found, Plan, Verdict, World};
use crate::model::{Object, ObjectRef, ReadError, inventory::Inventory, limits, names, secrets::Redactor};
use crate::plugins::{Lineup, Plugin};
use crate::sandbox::wit;
use kube::core::SelectorExt;
use parking_lot::Mutex;
use serde_json::Value;
use std::collections::BTreeSet;
use std::sync::Arc;

/// Plans the rounds of one reconcile.
pub struct Planner {
    pub(super) world: Arc<dyn World>,
    pub(super) lineup: Arc<Lineup>,
    pub redactor: Redactor,
    pub recall: Recall,
    /// Policies that timed out, and on which child.
    pub(super) timeouts: Mutex<Vec<(String, ObjectRef)>>,
}

/// What every part of one round shares.
pub struct Pass {
    pub planner: Arc<Planner>,
    pub controller: Arc<Plugin>,
    pub parent: Arc<Object>,
    /// As it is stored.
    pub inventory: Inventory,
    pub owner: Owner,
    pub authority: Authority,
    pub needs_tracking: bool,
    pub now: jiff::Timestamp,
}

/// How far the wanted children have got, worst first. Old children are pruned only once the new ones are in place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Failed,
    Pending,
    /// Ready or not.
    Applied,
}

impl Planner {
    pub fn new(world: Arc<dyn World>, lineup: Arc<Lineup>) -> Arc<Self> {
        Self::recalling(world, lineup, Recall::default())
    }

    pub fn recalling(world: Arc<dyn World>, lineup: Arc<Lineup>, recall: Recall) -> Arc<Self> {
        Arc::new(Self { world, lineup, redactor: Redactor::default(), recall, timeouts: Mutex::default() })
    }

    /// `earlier` is the parent as it was last seen, whose inventory stands in if `kubectl replace` has dropped it.
    pub async fn plan(self: &Arc<Self>, controller: &str, parent: &Arc<Object>, earlier: Option<&Object>) -> Plan {
        let mut plan = Plan::default();
        if let Err(finding) = self.try_plan(&mut plan, controller, parent, earlier).await {
            plan = Plan {
                findings: vec![finding],
                owns_status: plan.owns_status,
                recheck_after: plan.recheck_after,
                seen: plan.seen,
                ..Plan::default()
            };
        }
        plan
    }

    /// Why an object is not healthy, as its policy judges it.
    pub async fn judge(self: &Arc<Self>, parent: &Arc<Object>, live: &Arc<Object>) -> Option<Finding> {
        // Only a policy is called, so it does not matter which plugin stands in for the controller.
        let controller = self.lineup.seats().iter().find_map(|seat| seat.plugin.clone().ok())?;
        let pass = Arc::new(Pass {
            planner: self.clone(),
            owner: Owner::new(&controller.name, parent),
            controller,
            parent: parent.clone(),
            inventory: Inventory::default(),
            authority: Authority::Host,
            needs_tracking: false,
            now: self.world.now(),
        });
        let decided = pass.decide(&mut Verdict::new(&live.reference), None, Some(live)).await;
        decided.map_or_else(Some, |decided| pass.unhealthy(&decided.health))
    }

    async fn try_plan(
        self: &Arc<Self>,
        plan: &mut Plan,
        name: &str,
        parent: &Arc<Object>,
        earlier: Option<&Object>,
    ) -> Result<(), Finding> {
        let Some(pass) = self.start(plan, name, parent, earlier).await? else {
            plan.is_finished = true;
            return Ok(());
        };
        if parent.is_terminating() {
            pass.tear_down(plan).await
        } else if parent.annotation(names::PAUSED) == Some("true") {
            Err(Finding::waiting("Paused", format!("the annotation {} is set", names::PAUSED)))
        } else {
            pass.reconcile(plan).await
        }
    }

    /// None if the parent is not this controller's to act on.
    async fn start(
        self: &Arc<Self>,
        plan: &mut Plan,
        name: &str,
        parent: &Arc<Object>,
        earlier: Option<&Object>,
    ) -> Result<Option<Arc<Pass>>, Finding> {
        let kind = &parent.reference.kind;
        let mut is_status_taken = kind.is_built_in() || !self.world.traits(kind).await?.has_status;
        for (seat, controlled) in self.lineup.controllers(kind) {
            let labels = &parent.meta.labels;
            let is_in_scope = controlled.selector().matches(labels)
                && self.is_in_scope(&seat.scope, &parent.reference, labels).await?;
            let owns_status = is_in_scope && controlled.status && !is_status_taken;
            is_status_taken |= owns_status;
            // An object that has left the scope is left alone, but its deletion must still finish.
            let must_finish = || parent.is_terminating() && parent.has_finalizer(&names::finalizer(name));
            if seat.name != name || !(is_in_scope || must_finish()) {
                continue;
            }
            plan.owns_status = owns_status;
            self.redactor.learn(parent.json());
            let controller = self.version_for(seat, &parent.reference, labels).await?;
            return Ok(Some(Arc::new(Pass {
                planner: self.clone(),
                controller,
                parent: parent.clone(),
                inventory: stored_inventory(name, parent, earlier)?,
                owner: Owner::new(name, parent),
                authority: Authority::of(parent)?,
                needs_tracking: !controlled.label_selector.is_empty(),
                now: self.world.now(),
            })));
        }
        Ok(None)
    }
}

fn stored_inventory(controller: &str, parent: &Object, earlier: Option<&Object>) -> Result<Inventory, Finding> {
    let stored = Inventory::of(parent, controller).map_err(|error| Finding::stalled("InvalidInventory", error))?;
    let remembered =
        || Inventory::of(earlier.filter(|earlier| earlier.meta.uid == parent.meta.uid)?, controller).ok()?;
    // A finalizer whose inventory is lost may be there for the plugin's cleanup.
    let lost = || Inventory { finalize: parent.has_finalizer(&names::finalizer(controller)), ..Inventory::default() };
    Ok(stored.or_else(remembered).unwrap_or_else(lost))
}

/// A plugin cannot parse such a parent, and is not to blame for that.
fn too_deep(parent: &Object) -> Option<Finding> {
    let message = format!("it nests deeper than the limit of {} levels", limits::JSON_DEPTH);
    parent.value().is_null().then(|| Finding::stalled("TooDeep", message))
}

impl Pass {
    pub fn world(&self) -> &dyn World {
        &*self.planner.world
    }

    pub fn redactor(&self) -> &Redactor {
        &self.planner.redactor
    }

    /// Whether it is on record that the controller's `finalize` runs before the parent goes.
    pub fn will_finalize(&self) -> bool {
        self.inventory.finalize && self.parent.has_finalizer(&names::finalizer(&self.controller.name))
    }

    /// A child from the inventory, if it exists and its marks agree.
    pub async fn owned(&self, target: &ObjectRef) -> Found {
        match self.world().child(target).await {
            Err(ReadError::NotInstalled) => Ok(None),
            found => Ok(found?.filter(|live| self.owner.owns(live))),
        }
    }

    async fn reconcile(self: &Arc<Self>, plan: &mut Plan) -> Result<(), Finding> {
        let call = Context::for_controller(self);
        let Rendering { controller, answer, wanted, .. } = &*self.render(plan, &call).await?;
        self.check_memo(controller, answer.memo.as_deref())?;
        plan.status = Some(self.status_fields(answer.status.clone())?);
        plan.recheck_within(recheck(answer.recheck_after_ms));
        plan.findings.extend(answer.waiting.as_ref().map(|reason| self.waiting(reason)));

        let mut next = Inventory {
            memo: answer.memo.clone(),
            finalize: answer.needs_finalizer,
            deadline_ms: answer.deletion_deadline_ms,
            children: self.inventory.children.clone(),
            ..Inventory::default()
        };
        let own_fields = self.own_fields(answer.own_fields.clone())?;
        self.hold(plan, &mut next, &call, answer.holds.clone()).await?;
        match self.converge_waves(plan, &mut next, wanted).await {
            Progress::Applied => self.prune(plan, &mut next, wanted).await,
            Progress::Pending if self.world().is_preview() => {
                let mut later = Plan::default();
                self.prune(&mut later, &mut next.clone(), wanted).await;
                plan.later.append(&mut later.writes);
                plan.verdicts.append(&mut later.verdicts);
            }
            Progress::Pending | Progress::Failed => {}
        }
        self.record(plan, &next, own_fields)
    }

    /// Asks the controller, unless its answer in an earlier round still holds.
    async fn render(&self, plan: &mut Plan, call: &Arc<Context>) -> Result<Arc<Rendering>, Finding> {
        let (controller, parent, recall) = (&self.controller, &self.parent, &self.planner.recall);
        if let Some(rendering) = recall.rendering(controller, parent) {
            return Ok(rendering);
        }
        let answer = self.call(call, "controller", |call| controller.guest.reconcile(call, parent.json())).await;
        plan.seen = call.snapshot(None);
        let mut answer: wit::Plan = answer.map_err(|finding| too_deep(parent).unwrap_or(finding))?;
        let wanted = self.wanted(std::mem::take(&mut answer.children)).await?;
        // A kind that is not installed yet may be by the next round.
        let is_lasting = !call.has_asked() && wanted.iter().all(|child| child.is_located);
        let rendering = Arc::new(Rendering { controller: controller.clone(), parent: parent.clone(), answer, wanted });
        if is_lasting && !self.world().is_preview() {
            recall.keep(&rendering);
        }
        Ok(rendering)
    }

    pub fn status_fields(&self, status: Option<String>) -> Result<Value, Finding> {
        let status = parse_object(status.as_deref().unwrap_or("{}"), "its status");
        let mut status = status.map_err(|fault| self.blame(&self.controller, &fault))?;
        self.redactor().scrub_value(&mut status);
        Ok(status)
    }

    /// Brings the children in line, a wave at a time.
    pub async fn converge_waves(
        self: &Arc<Self>,
        plan: &mut Plan,
        next: &mut Inventory,
        wanted: &[Wanted],
    ) -> Progress {
        let mut progress = Progress::Applied;
        let mut unready_wave = None;
        for child in wanted {
            let (mut verdict, mut entry) = self.converge(child).await;
            // Putting back what was already applied cannot run ahead of a rollout.
            let is_held_back = verdict.writes.iter().any(|write| write.action != Action::Repair);
            if verdict.finding.as_ref().is_some_and(|finding| finding.is_error) {
                progress = Progress::Failed;
            } else if !verdict.writes.is_empty() {
                progress = progress.min(Progress::Pending);
            } else if !verdict.is_accepted {
                progress = Progress::Failed;
            }
            if let Some(wave) = unready_wave.filter(|wave| *wave < child.wave && is_held_back) {
                plan.later.append(&mut verdict.writes);
                verdict.finding = Some(Finding::waiting("WaitingForWave", format!("it waits for wave {wave}")));
                entry.memo = self.inventory.children.get(&child.target).and_then(|stored| stored.memo.clone());
            }
            if verdict.finding.is_some() {
                unready_wave.get_or_insert(child.wave);
            }
            if child.is_located && (child.json.is_ok() || next.children.contains_key(&child.target)) {
                // Removed first, since a key that differs only in its version would be kept.
                next.children.remove(&child.target);
                next.children.insert(child.target.clone(), entry);
            }
            plan.add(verdict);
        }
        progress
    }

    async fn prune(self: &Arc<Self>, plan: &mut Plan, next: &mut Inventory, wanted: &[Wanted]) {
        let (located, guessed): (Vec<_>, Vec<_>) = wanted.iter().partition(|child| child.is_located);
        let located: BTreeSet<_> = located.iter().map(|child| &child.target).collect();
        let is_unwanted =
            |target: &&ObjectRef| !located.contains(target) && !guessed.iter().any(|child| child.may_be(target));
        let unwanted: Vec<_> = self.inventory.children.keys().filter(is_unwanted).collect();

        let may_be_empty =
            self.controller.manifest.allow_empty || self.parent.annotation(names::ALLOW_EMPTY) == Some("true");
        if wanted.iter().all(|child| child.is_chunk) && !unwanted.is_empty() && !may_be_empty {
            let (name, count, annotation) = (&self.controller.name, unwanted.len(), names::ALLOW_EMPTY);
            let message = format!(
                "plugin {name} wants no children, which would prune all {count}; to allow that, annotate this object {annotation}=true"
            );
            plan.findings.push(Finding::stalled("EmptyPlan", message));
            return;
        }
        self.remove_last_wave(plan, next, unwanted).await;
    }
}
