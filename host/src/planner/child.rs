//! One wanted child: from its policy's decision to writes.

use super::calls::Decided;
use super::drift::{self, Drift};
use super::ownership::{Claim, Owner};
use super::plan::changes_nothing;
use super::wanted::{Wanted, parse_object};
use super::{Action, Finding, Op, Verdict, Write, intent, managers, pass::Pass};
use crate::model::{Object, ObjectRef, fingerprint, inventory::Entry, names};
use crate::plugins::Verb;
use crate::sandbox::{Fault, wit, wit::Decision};
use serde_json::Value;
use std::sync::Arc;

/// The work on one wanted child.
struct Child<'a> {
    pass: &'a Arc<Pass>,
    wanted: &'a Wanted,
    stored: Option<&'a Entry>,
    verdict: Verdict,
    entry: Entry,
}

/// A live object that this parent may write to.
struct Live {
    object: Arc<Object>,
    is_adopting: bool,
}

impl Pass {
    pub async fn converge(self: &Arc<Self>, wanted: &Wanted) -> (Verdict, Entry) {
        let stored = self.inventory.children.get(&wanted.target);
        let entry = Entry { wave: wanted.wave, ..stored.cloned().unwrap_or_default() };
        let mut child = Child { pass: self, wanted, stored, verdict: Verdict::new(&wanted.target), entry };
        if let Err(finding) = child.converge().await {
            child.verdict.writes.clear();
            child.verdict.finding = Some(finding);
        }
        (child.verdict, child.entry)
    }

    pub fn unhealthy(&self, health: &wit::Health) -> Option<Finding> {
        match health {
            wit::Health::Ready => None,
            wit::Health::Progressing(reason) => Some(self.waiting(reason)),
            wit::Health::Failed(reason) => Some(Finding { is_stalled: true, ..self.waiting(reason) }),
        }
    }

    pub fn refusal(&self, reason: &wit::Reason) -> Finding {
        Finding { is_stalled: true, is_error: true, ..self.waiting(reason) }
    }

    /// Adds a write to a verdict, in the parent's name.
    pub fn push(&self, verdict: &mut Verdict, action: Action, before: Option<&Arc<Object>>, op: Op) {
        let controller = &self.controller.name;
        let manager = if matches!(op, Op::Patch(_)) { names::stepper(controller) } else { names::applier(controller) };
        verdict.writes.push(Write {
            action,
            target: before.map_or(&verdict.target, |before| &before.reference).clone(),
            before: before.cloned(),
            op,
            manager,
            account: self.authority.account().map(String::from),
            plugin: verdict.plugin.clone().unwrap_or_else(|| controller.clone()),
            reason: verdict.reason.clone(),
            is_repeatable: self.inventory.children.contains_key(&verdict.target),
        });
        let pending = || match &verdict.reason {
            Some(reason) => Finding::waiting(&reason.code, &reason.message),
            None => Finding::waiting("Pending", format!("{} pending", action.name())),
        };
        verdict.finding = Some(pending());
    }
}

impl Child<'_> {
    async fn converge(&mut self) -> Result<(), Finding> {
        let (pass, target) = (self.pass, &self.wanted.target);
        let desired = self.wanted.json.as_deref().map_err(Finding::clone)?;
        pass.permit(&pass.controller, Verb::Manage, target, pass.parent.reference.namespace())?;
        let cached = pass.world().child(target).await?;
        let is_absent = cached.is_none();
        self.decide(desired, cached).await?;

        // A first create needs no check, since it fails if the name is taken. A later one may follow a removed label,
        // a name that someone else has, or a parent whose deletion the cache has not seen yet.
        let creates = is_absent && self.verdict.writes.iter().any(|write| write.action == Action::Create);
        if creates && (self.stored.is_some() || self.wanted.adopt) {
            match pass.world().confirm(target, pass.authority.account()).await? {
                Some(found) => self.decide(desired, Some(found)).await?,
                None if self.wanted.is_chunk => return Err(Finding::stalled("SourceMissing", "it does not exist")),
                None if self.stored.is_some() => self.confirm_parent().await?,
                None => {}
            }
        }
        Ok(())
    }

    async fn decide(&mut self, desired: &str, live: Option<Arc<Object>>) -> Result<(), Finding> {
        self.verdict = Verdict::new(&self.wanted.target);
        self.entry.memo = self.stored.and_then(|stored| stored.memo.clone());
        let live = match live {
            Some(object) => Some(self.claim(object).await?),
            None => None,
        };
        let (pass, object) = (self.pass, live.as_ref().map(|live| &live.object));
        let decided = pass.decide(&mut self.verdict, Some(desired), object).await?;
        self.verdict.finding = pass.unhealthy(&decided.health);
        let invalid = |what: &str| Err(pass.blame(&decided.call.plugin, &Fault::invalid(what)));
        match (&decided.decision, &live) {
            (Decision::Delete(_) | Decision::Release, _) => return invalid("it cannot remove a child that is wanted"),
            (Decision::Recreate(_), None) => return invalid("it cannot recreate a child that does not exist"),
            (Decision::Keep, None) => {}
            (Decision::Apply(object), Some(live)) if self.wanted.create_only => {
                // A policy may keep a kind by default, and an adopted child has not been told so yet.
                let manifest = self.manifest(&decided, object)?;
                self.keep(live, manifest["metadata"]["annotations"][names::ON_REMOVE].as_str()).await?;
            }
            (Decision::Keep, Some(live)) => self.keep(live, None).await?,
            (_, Some(live)) if self.wanted.create_only => self.keep(live, None).await?,
            (Decision::Apply(object), _) => self.apply(&decided, object, live.as_ref()).await?,
            (Decision::Recreate(_), _) if self.wanted.refuse_recreate => {
                let why = self.verdict.reason.as_ref().map_or("it has to be recreated", |reason| &reason.message);
                return Err(Finding::stalled("RecreateRefused", format!("{why}, and {} is refuse", names::RECREATE)));
            }
            (Decision::Recreate(replacement), Some(live)) => {
                let manifest = self.manifest(&decided, &replacement.object)?;
                let is_detached = self.is_detached(manifest["metadata"]["annotations"][names::ON_REMOVE].as_str());
                let op = Op::Recreate {
                    replacement: intent::mark(manifest, &pass.owner, is_detached),
                    propagation: replacement.propagation,
                };
                pass.push(&mut self.verdict, Action::Recreate, Some(&live.object), op);
            }
            (Decision::Prepare(steps), _) => pass.prepare(&mut self.verdict, &decided.call, steps).await?,
            (Decision::Wait(reason), _) => self.verdict.finding = Some(pass.waiting(reason)),
            (Decision::Refuse(reason), _) => self.verdict.finding = Some(pass.refusal(reason)),
        }
        self.verdict.is_accepted = matches!(decided.decision, Decision::Apply(_) | Decision::Keep)
            || (self.wanted.create_only && live.is_some());
        self.entry.memo = decided.memo;
        Ok(())
    }

    async fn claim(&self, object: Arc<Object>) -> Result<Live, Finding> {
        let (pass, adopt) = (self.pass, self.wanted.adopt);
        let terminating =
            || Finding::waiting("Terminating", "it is being deleted, and is created again once it is gone");
        let claim = match pass.owner.claim(&object, self.stored.is_some()) {
            // A replace that changes every field leaves no trace of us but the UID.
            Claim::Free if pass.world().has_seen_marked(&object, &pass.owner.to_string()) => Claim::Ours,
            claim => claim,
        };
        let refusal = match claim {
            Claim::Ours if object.is_terminating() => return Err(terminating()),
            Claim::Ours => return Ok(Live { object, is_adopting: false }),
            _ if object.is_terminating() => terminating(),
            Claim::Released => return Ok(Live { object, is_adopting: true }),
            Claim::Free if adopt => return Ok(Live { object, is_adopting: true }),
            Claim::Marked(other) if adopt && self.is_gone(&other).await? => {
                return Ok(Live { object, is_adopting: true });
            }
            Claim::Free => {
                let message = format!(
                    "it exists and has no owner; to take it over, annotate the desired object {}=true",
                    names::ADOPT
                );
                Finding::stalled("AlreadyExists", message)
            }
            Claim::Marked(other) => Finding::stalled(
                "OwnedByAnother",
                format!("it belongs to {} under plugin {}", other.parent, other.controller),
            ),
            Claim::Controlled(other) => Finding::stalled("OwnedByAnother", format!("it belongs to {other}")),
        };
        // It may lack the label that children are watched by. Reading it brings a wake-up when it changes or goes.
        pass.world().get(&self.wanted.target).await?;
        Err(refusal)
    }

    async fn is_gone(&self, other: &Owner) -> Result<bool, Finding> {
        match self.pass.world().confirm(&other.parent, None).await {
            Err(crate::model::ReadError::NotInstalled) => Ok(true),
            found => Ok(found?.is_none_or(|parent| parent.meta.uid != other.uid)),
        }
    }

    /// The garbage collector acts on children before the cache shows the parent going. Undoing its work would bring
    /// back a deleted child, or doom an orphaned one.
    async fn confirm_parent(&self) -> Result<(), Finding> {
        let seen = &self.pass.parent;
        let current = self.pass.world().confirm(&seen.reference, None).await?;
        if current.is_some_and(|current| {
            current.meta.uid == seen.meta.uid && current.is_terminating() == seen.is_terminating()
        }) {
            return Ok(());
        }
        Err(Finding::retrying("Terminating", "its parent is being deleted"))
    }

    /// A manifest from the policy, which must still be the child that it was asked about.
    fn manifest(&self, decided: &Decided, text: &str) -> Result<Value, Finding> {
        let target = &self.wanted.target;
        self.pass.redactor().learn(text);
        let checked = parse_object(text, "its object").and_then(|mut manifest| {
            let named = ObjectRef::of(&manifest).map_err(Fault::invalid)?;
            let is_same = named.kind == target.kind && named.name == target.name;
            if !is_same || (named.namespace.is_some() && named.namespace != target.namespace) {
                return Err(Fault::invalid(format!("it answered with another object, {named}")));
            }
            intent::normalise(&mut manifest, target).map_err(Fault::invalid)?;
            Ok(manifest)
        });
        checked.map_err(|fault| self.pass.blame(&decided.call.plugin, &fault))
    }

    /// The garbage collector must not take a kept child, nor one that the parent's cleanup needs.
    fn is_detached(&self, on_remove: Option<&str>) -> bool {
        on_remove == Some("keep")
            || !self.pass.owner.can_attach(&self.wanted.target)
            || self.pass.parent.is_terminating()
    }

    async fn attach(&mut self, is_detached: bool, live: Option<&Live>) -> Result<(), Finding> {
        let lacks_reference = live.is_some_and(|live| !live.is_adopting && !self.pass.owner.is_attached(&live.object));
        // It stays on record as detached until the reference is really there.
        self.entry.detached = is_detached || (lacks_reference && self.entry.detached);
        if lacks_reference && !is_detached { self.confirm_parent().await } else { Ok(()) }
    }

    async fn apply(&mut self, decided: &Decided, text: &str, live: Option<&Live>) -> Result<(), Finding> {
        let (pass, recall) = (self.pass, &self.pass.planner.recall);
        let inputs = fingerprint((text, &self.wanted.on_remove, &pass.owner.uid, pass.parent.is_terminating()));
        let decision = |entry: &Entry| fingerprint((inputs, entry.detached));
        if live.is_some_and(|live| !live.is_adopting && recall.is_in_order(&live.object, decision(&self.entry))) {
            return Ok(());
        }
        let mut manifest = self.manifest(decided, text)?;
        if self.wanted.on_remove.as_deref() == Some("keep") {
            manifest["metadata"]["annotations"][names::ON_REMOVE] = "keep".into();
        }
        let is_detached = self.is_detached(manifest["metadata"]["annotations"][names::ON_REMOVE].as_str());
        self.attach(is_detached, live).await?;
        let object = intent::mark(manifest, &pass.owner, is_detached);
        let Some(Live { object: live, is_adopting }) = live else {
            recall.will_create(&self.wanted.target, decision(&self.entry));
            pass.push(&mut self.verdict, Action::Create, None, Op::Apply { object, managed_fields: None });
            return Ok(());
        };
        let managed_fields = managers::before_apply(live, &pass.controller.name, *is_adopting);
        let action = match drift::check(&object, live, &names::applier(&pass.controller.name)) {
            _ if *is_adopting => Action::Adopt,
            Drift::None if managed_fields.is_none() => {
                recall.found_in_order(live, decision(&self.entry));
                return Ok(());
            }
            Drift::Edited => Action::Repair,
            _ => Action::Update,
        };
        pass.push(&mut self.verdict, action, Some(live), Op::Apply { object, managed_fields });
        Ok(())
    }

    /// Leaves the child as it is, but for the marks.
    async fn keep(&mut self, live: &Live, by_policy: Option<&str>) -> Result<(), Finding> {
        let on_remove = self.wanted.on_remove.as_deref().or(by_policy).or(live.object.annotation(names::ON_REMOVE));
        let is_detached = self.is_detached(on_remove);
        self.attach(is_detached, Some(live)).await?;
        let mut patch = self.pass.owner.marking(&live.object, is_detached);
        patch["metadata"]["annotations"][names::ON_REMOVE] = on_remove.into();
        if !changes_nothing(&patch, &live.object) {
            let action = if live.is_adopting { Action::Adopt } else { Action::Repair };
            self.pass.push(&mut self.verdict, action, Some(&live.object), Op::Patch(patch));
        }
        Ok(())
    }
}
