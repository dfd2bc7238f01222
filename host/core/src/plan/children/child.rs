//! One wanted child: from its policy's decision to an outcome.

use super::wanted::Wanted;
use crate::apply::drift::Drift;
use crate::apply::{Owner, drift, intent, managers};
use crate::evaluate::{Decided, Guarded, PolicyNote, Readiness, guards, parse_object, policy};
use crate::finding::{Cause, Finding};
use crate::handover::Handover;
use crate::model::inventory::Entry;
use crate::model::{Action, Manager, Object, ObjectRef, Op, Write, annotations, names, secret_hash};
use crate::plan::outcome::{ChildPlan, Outcome, Role};
use crate::plan::ownership::claim;
use crate::plan::ownership::claim::{Access, Owned};
use crate::plan::parent::Parent;
use crate::plan::removal::deletion;
use crate::plan::removal::deletion::Grounds;
use crate::plan::steps;
use crate::plugins::Fault;
use crate::plugins::contract::{Decision, Health};
use crate::ports::{Mode, Withheld};
use serde_json::Value;
use std::sync::Arc;

/// Plans one wanted child.
pub async fn converge<'a>(parent: &'a Parent, wanted: &'a Wanted) -> (ChildPlan, Child<'a>) {
    let stored = parent.inventory.children.get(&wanted.target);
    let guarded = guards::of(&parent.calls, &wanted.target).await;
    let mut entry = Entry { wave: wanted.wave, ..stored.cloned().unwrap_or_default() };
    entry.detached |= guarded == Guarded::Yes && !parent.is_leaving;
    let mut child =
        Child { parent, wanted, stored, guarded, live: None, policy: None, entry, request: None, is_attaching: false };
    let outcome = child.converge().await.unwrap_or_else(Outcome::from);
    child.cover_adoption(&outcome);
    (ChildPlan { target: wanted.target.clone(), role: wanted.role, policy: child.policy.take(), outcome }, child)
}

/// The work on one wanted child.
pub struct Child<'a> {
    parent: &'a Parent,
    wanted: &'a Wanted,
    /// Its entry in the stored inventory.
    pub stored: Option<&'a Entry>,
    guarded: Guarded,
    /// The object of its name, once that is known to exist.
    live: Option<Arc<Object>>,
    policy: Option<PolicyNote>,
    /// Its entry in the next inventory.
    pub entry: Entry,
    /// The request to hand it over, if another parent owns it.
    pub request: Option<Handover>,
    /// Whether it gets its ownerReference back, so that the garbage collector can take it.
    pub is_attaching: bool,
}

impl Child<'_> {
    async fn converge(&mut self) -> Result<Outcome, Finding> {
        let (parent, target) = (self.parent, &self.wanted.target);
        let desired = self.wanted.json.as_deref().map_err(Finding::clone)?;
        parent.may_manage(target)?;
        let confirm = || parent.reads().confirm(target, parent.authority.account());
        if let Some(live) = parent.reads().child(target).await? {
            return self.existing(desired, &live).await;
        }
        if self.wanted.is_kept {
            let Some(live) = claim::find_owned(parent, target).await? else { return Ok(self.applied(None)) };
            return self.existing(desired, &live.object).await;
        }
        if self.wanted.role == Role::Input {
            let missing = || Finding::invalid("SourceMissing", "it does not exist; apply the parent's file again");
            return self.existing(desired, &confirm().await?.ok_or_else(missing)?).await;
        }
        let outcome = self.decide(desired, None).await?;
        // A first create needs no check, since it fails if the name is taken. A later one may follow a removed label,
        // a name that someone else has, or a parent whose deletion the cache has not seen yet.
        let creates = matches!(&outcome, Outcome::Writing(writes) if writes[0].action == Action::Create);
        if creates && (self.stored.is_some() || self.wanted.adopt) {
            match confirm().await? {
                Some(live) => return self.existing(desired, &live).await,
                None if self.stored.is_some() => claim::confirm_parent(parent, target).await?,
                None => {}
            }
            self.request = self.wanted.adopt.then(|| Handover::open(target, &parent.owner));
        }
        Ok(outcome)
    }

    async fn existing(&mut self, desired: &str, object: &Arc<Object>) -> Result<Outcome, Finding> {
        (self.policy, self.entry.memo) = (None, self.stored.and_then(|stored| stored.memo.clone()));
        self.live = Some(object.clone());
        let (ports, access) =
            (self.parent.ports(), claim::access(self.parent, object, self.stored.is_some(), self.wanted.adopt).await?);
        if matches!(access, Access::Owned(_)) {
            deletion::check_on_remove(object)?;
        }
        match (access, self.wanted.role) {
            (Access::Owned(live), Role::Child) if self.wanted.is_kept => self.as_it_is(&live).await,
            (Access::Owned(live), Role::Child) => self.decide(desired, Some(&live)).await,
            (Access::Owned(live), Role::Input) => self.keep(&live, None, None).await,
            (Access::Inherit(earlier), _) => Ok(Outcome::needing(ports, self.take_over(object, &earlier))),
            // It is there to be read, and whoever owns it will prune it.
            (Access::Request(..) | Access::Refused(_), Role::Input) => Ok(Outcome::Applied(Readiness::Ready)),
            (Access::Refused(finding), Role::Child) => Err(finding),
            (Access::Request(handover, finding), Role::Child) => {
                let write = self.take_over(object, &handover.from);
                // A parent that may not write the child must not keep its owner from deleting it.
                if let Some(Withheld::Unauthorized(finding)) = ports.withheld(&write) {
                    return Err(finding);
                }
                let request = self.request.insert(*handover);
                let is_offered = ports.history.as_ref().is_some_and(|history| history.is_offered(request));
                if is_offered { Ok(Outcome::needing(ports, write)) } else { Err(finding) }
            }
        }
    }

    async fn decide(&mut self, desired: &str, live: Option<&Owned>) -> Result<Outcome, Finding> {
        let Self { parent, wanted, .. } = *self;
        let subject = parent.subject(&wanted.target, live.map(|live| &live.object));
        let decided;
        (self.policy, decided) = policy::ask(&parent.calls, subject, Some(desired)).await;
        let decided = decided?;
        let invalid = |what: &str| Err(parent.calls.blame(&decided.call.plugin, &Fault::invalid(what)));
        let outcome = match (&decided.decision, live) {
            (Decision::Delete(_) | Decision::Release, _) => return invalid("it cannot remove a child that is wanted"),
            (Decision::Recreate(..), None) => return invalid("it cannot recreate a child that does not exist"),
            (Decision::Keep, None) => self.applied(Some(&decided)),
            (Decision::Apply(object), Some(live)) if wanted.create_only => {
                // A policy may keep a kind by default, and an adopted child has not been told so yet.
                let manifest = self.manifest(&decided, object).await?;
                self.keep(live, Some(&decided), on_remove(&manifest)).await?
            }
            (Decision::Keep, Some(live)) => self.keep(live, Some(&decided), None).await?,
            (_, Some(live)) if wanted.create_only => self.keep(live, Some(&decided), None).await?,
            (Decision::Apply(object), _) => self.apply(&decided, object, live).await?,
            (Decision::Recreate(object, propagation), Some(live)) => {
                let manifest = self.manifest(&decided, object).await?;
                let is_detached = self.is_detached(on_remove(&manifest));
                let replacement = intent::mark(manifest, &parent.owner, is_detached);
                let grounds = Grounds::Replaced { live, wanted, replacement, propagation: *propagation };
                Outcome::needing(parent.ports(), deletion::delete(parent, grounds, Some(&decided)).await?)
            }
            (Decision::Prepare(steps), _) => steps::prepare(parent, &decided, steps).await?,
            (Decision::Wait(reason), _) => Outcome::Blocked(parent.calls.finding(Cause::Waiting, reason)),
            (Decision::Refuse(reason), _) => Outcome::Failed(parent.calls.finding(Cause::Invalid, reason)),
        };
        self.entry.memo = decided.memo;
        Ok(outcome)
    }

    fn applied(&self, decided: Option<&Decided>) -> Outcome {
        let counted = decided.filter(|it| !matches!(it.health, Health::Ready) && !self.ignores_health(&it.decision));
        Outcome::Applied(counted.map_or(Readiness::Ready, |it| policy::readiness(&self.parent.calls, &it.health)))
    }

    /// By the parent's word or a plugin's. Whoever can edit the live child cannot make its parent Ready.
    fn ignores_health(&self, decision: &Decision) -> bool {
        let says_so = |text: &str| {
            text.contains(names::HEALTH)
                && parse_object(text, "").is_ok_and(|it| it["metadata"]["annotations"][names::HEALTH] == "ignore")
        };
        self.wanted.ignores_health || matches!(decision, Decision::Apply(object) if says_so(object))
    }

    /// For a child that the controller keeps. With no manifest, the live annotation says whether its health counts.
    async fn as_it_is(&mut self, live: &Owned) -> Result<Outcome, Finding> {
        let (calls, target) = (&self.parent.calls, &self.wanted.target);
        match self.keep(live, None, None).await? {
            Outcome::Applied(_) if live.object.annotation(names::HEALTH) != Some("ignore") => {
                let health = policy::health(calls, self.parent.subject(target, Some(&live.object))).await?;
                Ok(Outcome::Applied(policy::readiness(calls, &health)))
            }
            outcome => Ok(outcome),
        }
    }

    /// A manifest from the policy, which must still be the child that it was asked about.
    async fn manifest(&self, decided: &Decided, text: &str) -> Result<Value, Finding> {
        let (calls, target) = (&self.parent.calls, &self.wanted.target);
        calls.redactor.learn(text);
        let checked = parse_object(text, "its object").and_then(|mut manifest| {
            let named = ObjectRef::of(&manifest).map_err(Fault::invalid)?;
            let is_same = named.kind == target.kind && named.name == target.name;
            if !is_same || (named.namespace.is_some() && named.namespace != target.namespace) {
                return Err(Fault::invalid(format!("it answered with another object, {named}")));
            }
            intent::normalise(&mut manifest, target, self.wanted.is_built_in).map_err(Fault::invalid)?;
            Ok(manifest)
        });
        let mut manifest = checked.map_err(|fault| calls.blame(&decided.call.plugin, &fault))?;
        if intent::has_null_field(&manifest)
            && let Some(schema) = calls.ports.server.schema(&target.kind).await?
        {
            intent::drop_invalid_nulls(&mut manifest, &schema);
        }
        Ok(manifest)
    }

    /// Whether the child goes without an ownerReference. The garbage collector must not take a kept or a guarded child,
    /// nor one that the parent's cleanup needs.
    fn is_detached(&self, on_remove: Option<&str>) -> bool {
        let was_detached = self.stored.is_some_and(|stored| stored.detached);
        // Where it only may be guarded, it gets no reference that it lacks.
        let is_adopted = self.live.as_deref().is_some_and(|live| !self.parent.owner.owns(live));
        let is_guarded = self.guarded == Guarded::Yes || (self.guarded != Guarded::No && (was_detached || is_adopted));
        is_guarded
            || on_remove == Some("keep")
            || self.live.as_deref().is_some_and(annotations::is_kept)
            || !self.parent.owner.can_attach(&self.wanted.target)
            || self.parent.is_leaving
    }

    /// Whether someone else has annotated the live child `keep`, which no manifest overrules.
    fn is_kept_by_hand(&self) -> bool {
        let field = format!("f:{}", names::ON_REMOVE);
        let is_ours = |it: &Manager| {
            it.name.starts_with("trimtab") && !it.fields()["f:metadata"]["f:annotations"][&field].is_null()
        };
        let live = self.live.as_deref().filter(|live| live.annotation(names::ON_REMOVE) == Some("keep"));
        live.is_some_and(|live| !live.managers().is_empty() && !live.managers().iter().any(is_ours))
    }

    /// Returns what the child's annotation `on-remove` is to be, where only its marks are written.
    fn marked_on_remove<'a>(&self, live: &'a Object, wanted: Option<&'a str>) -> Option<&'a str> {
        wanted.filter(|_| !self.is_kept_by_hand()).or(live.annotation(names::ON_REMOVE))
    }

    async fn attach(&mut self, is_detached: bool, live: Option<&Owned>) -> Result<(), Finding> {
        let lacks_reference =
            live.is_some_and(|live| !live.is_adopting && !self.parent.owner.is_attached(&live.object));
        // It stays on record as detached until the reference is really there.
        self.entry.detached = is_detached || (lacks_reference && self.entry.detached);
        self.is_attaching = lacks_reference && !is_detached;
        if self.is_attaching { claim::confirm_parent_anew(self.parent).await } else { Ok(()) }
    }

    /// Keeps an object that is being adopted on record as detached, so that the parent has a finalizer until it is. If
    /// the parent were orphaned and gone when the ownerReference arrives, the garbage collector would delete the object.
    /// A chunk needs no such care, since it was made for this parent alone.
    fn cover_adoption(&mut self, outcome: &Outcome) {
        let adopts = matches!(outcome, Outcome::Writing(writes) if writes[0].action == Action::Adopt);
        self.entry.detached |= adopts && self.wanted.role == Role::Child && self.parent.ports().mode == Mode::Live;
    }

    async fn apply(&mut self, decided: &Decided, text: &str, live: Option<&Owned>) -> Result<Outcome, Finding> {
        let Self { parent, wanted, .. } = *self;
        let (memo, controller) = (&parent.drift_memo, &parent.controller.name);
        let inputs =
            secret_hash((text, &decided.set_at_creation, &wanted.on_remove, &parent.owner.uid, self.is_detached(None)));
        let decision = |entry: &Entry| secret_hash((inputs, entry.detached));
        if live.is_some_and(|live| !live.is_adopting && memo.is_in_order(&live.object, decision(&self.entry))) {
            return Ok(self.applied(Some(decided)));
        }
        let mut manifest = self.manifest(decided, text).await?;
        if wanted.on_remove.as_deref() == Some("keep") {
            manifest["metadata"]["annotations"][names::ON_REMOVE] = "keep".into();
        }
        if on_remove(&manifest) == Some("delete") && self.is_kept_by_hand() {
            manifest["metadata"]["annotations"].as_object_mut().map(|all| all.remove(names::ON_REMOVE));
        }
        if let Some(note) = &decided.set_at_creation {
            manifest["metadata"]["annotations"][names::SET_AT_CREATION] = note.clone().into();
        }
        let is_detached = self.is_detached(on_remove(&manifest));
        self.attach(is_detached, live).await?;
        let (object, is_built_in) = (intent::mark(manifest, &parent.owner, is_detached), wanted.is_built_in);
        let write = |action, before, op| parent.write(&wanted.target, Some(decided), action, before, op);
        let Some(Owned { object: live, is_adopting, .. }) = live else {
            memo.will_create(&wanted.target, decision(&self.entry));
            let create = write(Action::Create, None, Op::Apply { object, managed_fields: None, is_built_in });
            return Ok(Outcome::needing(parent.ports(), create));
        };
        let action = match drift::check(&object, live, &names::applier(controller), is_built_in) {
            _ if *is_adopting => Action::Adopt,
            Drift::None if !managers::has_steps(live, controller) => {
                memo.found_in_order(live, decision(&self.entry));
                return Ok(self.applied(Some(decided)));
            }
            Drift::Edited => Action::Repair,
            Drift::None | Drift::Outdated => Action::Update,
        };
        let managed_fields = managers::before_apply(live, controller, *is_adopting);
        let update = write(action, Some(live), Op::Apply { object, managed_fields, is_built_in });
        // An apply that the API server accepts with no effect is as good as done.
        Ok(Outcome::writing(parent.ports(), [update], self.applied(Some(decided))))
    }

    /// Leaves the child as it is, but for the marks.
    async fn keep(
        &mut self,
        live: &Owned,
        decided: Option<&Decided>,
        by_policy: Option<&str>,
    ) -> Result<Outcome, Finding> {
        let Self { parent, wanted, .. } = *self;
        let on_remove = self.marked_on_remove(&live.object, wanted.on_remove.as_deref().or(by_policy));
        let is_detached = self.is_detached(on_remove);
        self.attach(is_detached, Some(live)).await?;
        let mut patch = parent.owner.marking(&live.object, is_detached);
        patch["metadata"]["annotations"][names::ON_REMOVE] = on_remove.into();
        let action = if live.is_adopting { Action::Adopt } else { Action::Repair };
        let write = live.object.is_changed_by(&patch);
        let write = write.then(|| parent.write(&wanted.target, decided, action, Some(&live.object), Op::Patch(patch)));
        Ok(Outcome::writing(parent.ports(), write, self.applied(decided)))
    }

    /// Replaces another parent's marks and nothing else, so it need not wait for a policy or a wave.
    fn take_over(&mut self, live: &Arc<Object>, earlier: &Owner) -> Write {
        let Self { parent, wanted, .. } = *self;
        let on_remove = self.marked_on_remove(live, wanted.on_remove.as_deref());
        self.entry.detached = self.is_detached(on_remove);
        let mut patch = parent.owner.taking_over(live, earlier, self.entry.detached);
        patch["metadata"]["annotations"][names::ON_REMOVE] = on_remove.into();
        parent.write(&wanted.target, None, Action::Adopt, Some(live), Op::Patch(patch))
    }
}

fn on_remove(manifest: &Value) -> Option<&str> {
    manifest["metadata"]["annotations"][names::ON_REMOVE].as_str()
}
