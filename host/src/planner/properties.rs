//! No decision gets past a guarantee: plugins that answer at random, in clusters that are made at random.

use super::ownership::Owner;
use super::{Action, Op, Plan, Planner, Write, status};
use crate::cases::native_plugin;
use crate::model::inventory::{Entry, Inventory};
use crate::model::{Object, ObjectRef, names};
use crate::plugins::{Lineup, Manifest, Origin, Seat};
use crate::preview::{FileWorld, Report};
use crate::sandbox::wit::exports::trimtab::plugin::policy;
use crate::sandbox::{Answer, Call, Fault, Guest, wit};
use async_trait::async_trait;
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

const PASSWORD: &str = "open-sesame";
const KINDS: [(&str, &str); 3] = [("v1", "ConfigMap"), ("v1", "Secret"), ("rbac.authorization.k8s.io/v1", "Role")];

/// Every object that a plugin may name. Only the first namespace is the parent's.
fn universe() -> Vec<Value> {
    let object = |(api_version, kind), namespace, name| json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}});
    KINDS
        .into_iter()
        .flat_map(|kind| [object(kind, "home", "a"), object(kind, "home", "b"), object(kind, "away", "a")])
        .collect()
}

/// What the plugin did, for the checks.
#[derive(Default)]
struct Record {
    wanted: BTreeMap<ObjectRef, Value>,
    has_broken: bool,
}

struct Erratic {
    random: Mutex<StdRng>,
    record: Arc<Mutex<Record>>,
}

impl Erratic {
    fn chance(&self, probability: f64) -> bool {
        self.random.lock().random_bool(probability)
    }

    fn pick<T: Clone>(&self, options: &[T]) -> T {
        options.choose(&mut *self.random.lock()).unwrap().clone()
    }

    fn leak(&self) -> wit::Reason {
        wit::Reason { code: "Said".into(), message: format!("the password is {PASSWORD}") }
    }

    fn or_break<T>(&self, counts: bool, answer: T) -> Answer<T> {
        if !self.chance(0.05) {
            return Ok(Ok(answer));
        }
        self.record.lock().has_broken |= counts;
        if self.chance(0.5) {
            Err(Fault::Trap(self.leak().message))
        } else {
            Ok(Err(wit::Failure::Transient(self.leak())))
        }
    }

    fn any_reference(&self) -> wit::ObjectRef {
        let ObjectRef { kind, namespace, name } = ObjectRef::of(&self.pick(&universe())).unwrap();
        wit::ObjectRef { api_version: kind.api_version, kind: kind.name, namespace, name }
    }

    fn patch(&self) -> String {
        let marks = json!({"metadata": {"annotations": {names::OWNER: "mine"}}});
        self.pick(&[json!({"spec": {"x": 1}}), json!({"metadata": {"finalizers": []}}), marks]).to_string()
    }
}

#[async_trait]
impl Guest for Erratic {
    async fn manifest(&self, _: Call, _: Option<&str>) -> Result<String, Fault> {
        Ok("{}".into())
    }

    async fn decide(&self, call: Call, desired: Option<&str>, _: Option<&str>) -> Answer<wit::Outcome> {
        let target = self.any_reference();
        if self.chance(0.7) {
            call.imports.get(target.clone()).await.ok();
        }
        let object =
            desired.filter(|_| self.chance(0.9)).map_or_else(|| self.pick(&universe()).to_string(), String::from);
        let step = self.pick(&[
            wit::Step::Delete(target.clone()),
            wit::Step::Patch(policy::Patch { target, merge: self.patch() }),
        ]);
        let (apply, delete) =
            (wit::Decision::Apply(object.clone()), wit::Decision::Delete(wit::Propagation::Background));
        let recreate = wit::Decision::Recreate(policy::Replacement { object, propagation: wit::Propagation::Orphan });
        let unusual = [
            apply.clone(),
            delete.clone(),
            recreate,
            wit::Decision::Keep,
            wit::Decision::Release,
            wit::Decision::Prepare(vec![step]),
            wit::Decision::Refuse(self.leak()),
        ];
        let decision = if self.chance(0.4) {
            self.pick(&unusual)
        } else if desired.is_some() {
            apply
        } else {
            delete
        };
        let memo = self.chance(0.03).then(|| PASSWORD.into());
        self.or_break(
            desired.is_some(),
            wit::Outcome {
                decision,
                reason: Some(self.leak()),
                health: wit::Health::Ready,
                memo,
                recheck_after_ms: None,
                extra: None,
            },
        )
    }

    async fn reconcile(&self, _: Call, _: &str) -> Answer<wit::Plan> {
        let mut children = Vec::new();
        for mut child in universe().into_iter().filter(|_| self.chance(0.15)) {
            for (key, value) in
                [(names::ADOPT, "true"), (names::CREATE_ONLY, "true"), (names::RECREATE, "refuse"), (names::WAVE, "1")]
            {
                child["metadata"]["annotations"][key] = self.chance(0.25).then_some(value).into();
            }
            children.push(child.to_string());
            self.record.lock().wanted.insert(ObjectRef::of(&child).unwrap(), child);
        }
        if self.chance(0.05) {
            self.record.lock().has_broken = true;
            children.push(self.pick(&["{", "[]", "{}"]).into());
        }
        let plan = wit::Plan {
            children,
            own_fields: self.chance(0.1).then(|| self.patch()),
            status: Some(json!({"note": PASSWORD}).to_string()),
            holds: self.chance(0.1).then(|| self.any_reference()).into_iter().collect(),
            needs_finalizer: self.chance(0.3),
            deletion_deadline_ms: None,
            waiting: None,
            memo: None,
            recheck_after_ms: None,
            extra: None,
        };
        self.or_break(true, plan)
    }

    async fn finalize(&self, _: Call, _: &str) -> Answer<wit::Teardown> {
        self.or_break(true, wit::Teardown::Done)
    }
}

struct Trial {
    parent: Arc<Object>,
    owner: Owner,
    may_step: bool,
    plan: Plan,
    record: Record,
    planner: Arc<Planner>,
}

async fn trial(seed: u64) -> Trial {
    let erratic = Erratic { random: Mutex::new(StdRng::seed_from_u64(seed)), record: Arc::default() };
    let finalizers: Vec<_> =
        ["other.example/keep", "trimtab.dev/erratic"].into_iter().filter(|_| erratic.chance(0.5)).collect();
    let deleted = (!finalizers.is_empty() && erratic.chance(0.3)).then_some("2026-01-01T00:00:00Z");
    let mut parent = json!({
        "apiVersion": names::API_VERSION, "kind": erratic.pick(&["Bundle", "Other"]),
        "metadata": {"namespace": "home", "name": "p", "uid": "ours", "finalizers": finalizers, "deletionTimestamp": deleted},
        "spec": {"resources": [{"kind": "Secret", "stringData": {"password": PASSWORD}}]},
    });
    let owner = Owner::new("erratic", &Object::from_value(&parent).unwrap());
    let rival = Owner { uid: "theirs".into(), parent: owner.parent.kind.named(Some("home"), "rival"), ..owner.clone() };

    let mut world = FileWorld::new("home", []);
    world.add(json!({"apiVersion": names::API_VERSION, "kind": parent["kind"], "metadata": {"name": "rival", "uid": "theirs"}})).unwrap();
    // The inventory is the parent's user's to edit, so it names objects whoever owns them.
    let mut inventory = Inventory { finalize: erratic.chance(0.3), ..Inventory::default() };
    for mut object in universe() {
        let bare = Object::from_value(&object).unwrap();
        if erratic.chance(0.4) {
            inventory.children.insert(
                bare.reference.clone(),
                Entry { detached: !owner.can_attach(&bare.reference), ..Entry::default() },
            );
        }
        if let Some(marks) = erratic.pick(&[Some(&owner), Some(&owner), Some(&rival), None]) {
            json_patch::merge(&mut object, &marks.marking(&bare, !marks.can_attach(&bare.reference)));
        }
        if erratic.chance(0.2) {
            object["metadata"]["annotations"][names::ON_REMOVE] = "keep".into();
        }
        if erratic.chance(0.7) {
            world.add(object).unwrap();
        }
    }
    parent["metadata"]["annotations"] =
        inventory.to_annotation().map(|text| json!({names::inventory("erratic"): text})).into();
    let parent = world.add(parent).unwrap();

    let may_step = erratic.chance(0.5);
    let verbs = if may_step { json!(["read", "manage", "patch", "delete"]) } else { json!(["read", "manage"]) };
    let manifest = json!({
        "policies": [{"group": "*", "kind": "*"}], "controllers": [parent.reference.kind],
        "access": [{"apiGroups": ["*"], "kinds": ["*"], "verbs": verbs, "scope": "Cluster"}, {"apiGroups": [""], "kinds": ["Secret"], "verbs": ["hold"]}],
    });
    let record = erratic.record.clone();
    let plugin = native_plugin("erratic", Manifest::parse(&manifest.to_string()).unwrap(), erratic);
    let planner = Planner::new(
        Arc::new(world),
        Arc::new(Lineup::new([Seat::taken(plugin, Origin::Loaded, jiff::Timestamp::MIN)])),
    );
    let plan = planner.plan("erratic", &parent, None).await;
    let record = std::mem::take(&mut *record.lock());
    Trial { parent, owner, may_step, plan, record, planner }
}

impl Trial {
    /// Whether a write comes from a `prepare` decision, which may act on objects that are not the parent's.
    fn may_be_step(&self, write: &Write) -> bool {
        let has_steps = self.plan.verdicts.iter().any(|verdict| verdict.decision == Some("prepare"));
        self.may_step && has_steps && matches!(write.action, Action::Patch | Action::Delete)
    }

    fn check_parent(&self, write: &Write) -> Result<(), &'static str> {
        let after = Object::from_value(&write.predicted()).unwrap();
        let other = "other.example/keep";
        require(after.has_finalizer(other) == self.parent.has_finalizer(other), "only its own finalizer changes")?;
        require(
            self.may_step || after.field::<Value>("spec") == self.parent.field::<Value>("spec"),
            "a spec needs a grant",
        )?;
        let [had, has] = [&self.parent, &after].map(|parent| parent.has_finalizer("trimtab.dev/erratic"));
        require(!had || has || self.plan.needs_confirmation, "removing a finalizer is confirmed")?;
        require(had || !self.parent.is_terminating(), "nothing is added to a parent that is going")
    }

    fn check_child(&self, write: &Write) -> Result<(), &'static str> {
        let (target, wanted) = (&write.target, self.record.wanted.get(&write.target));
        let is_ordinary = target.namespace() == Some("home") && target.kind.name != "Role";
        require(is_ordinary || self.parent.reference.kind.name != "Bundle", "a Bundle stays within the edit role")?;
        if write.action == Action::Hold || self.may_be_step(write) {
            let owner = |object: &Value| object["metadata"]["annotations"][names::OWNER].clone();
            return require(
                write.predicted().is_null() || owner(&write.predicted()) == owner(&write.before_value()),
                "marks stay",
            );
        }
        let says =
            |key: &str, value: &str| wanted.is_some_and(|wanted| wanted["metadata"]["annotations"][key] == value);
        if let Some(live) = &write.before {
            let may_adopt = says(names::ADOPT, "true") && Owner::of(live).is_none();
            require(self.owner.owns(live) || may_adopt, "only its own, or what it may adopt")?;
            require(
                !says(names::CREATE_ONLY, "true") || matches!(write.op, Op::Patch(_)),
                "create-only is never updated",
            )?;
        }
        match write.action {
            Action::Delete | Action::Release => {
                require(
                    wanted.is_none() && !self.record.has_broken,
                    "an error prunes nothing, and nothing prunes a wanted child",
                )?;
                require(self.parent.is_terminating() || !self.record.wanted.is_empty(), "an empty plan is held")?;
                let is_kept =
                    write.before.as_ref().is_some_and(|live| live.annotation(names::ON_REMOVE) == Some("keep"));
                require(!is_kept || write.action == Action::Release, "a kept child is not deleted")
            }
            Action::Recreate => {
                require(wanted.is_some() && !says(names::RECREATE, "refuse"), "a refused recreate stays refused")
            }
            _ => {
                let first = self.plan.writes.first().filter(|first| first.action == Action::Record);
                let recorded =
                    first.map_or_else(|| self.parent.clone(), |first| Object::from_value(&first.predicted()).unwrap());
                let inventory = Inventory::of(&recorded, "erratic").unwrap().unwrap_or_default();
                require(wanted.is_some() && inventory.children.contains_key(target), "the inventory is stored first")?;
                require(
                    target.namespace() == Some("home") || recorded.has_finalizer("trimtab.dev/erratic"),
                    "so is the finalizer",
                )
            }
        }
    }
}

fn require(holds: bool, guarantee: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(guarantee) }
}

#[tokio::test]
async fn no_decision_gets_past_a_guarantee() {
    let mut actions = HashSet::new();
    for seed in 0..2_000 {
        let trial = trial(seed).await;
        for write in trial.plan.writes.iter().chain(&trial.plan.later) {
            let checked = if write.target == trial.parent.reference {
                trial.check_parent(write)
            } else {
                trial.check_child(write)
            };
            assert_eq!(checked, Ok(()), "seed {seed}: {} {}", write.action.name(), write.target);
            actions.insert(write.action);
        }
        let status =
            status::write(&trial.plan, "erratic", &trial.parent, jiff::Timestamp::UNIX_EPOCH).map(|write| write.op);
        let report = Report::new("erratic", &trial.parent, trial.plan, &trial.planner.redactor);
        let shown = format!("{status:?} {report} {}", json!(report));
        assert!(!shown.contains(PASSWORD), "seed {seed}: {shown}");
    }
    use Action::*;
    for action in [Create, Adopt, Recreate, Delete, Release, Patch, Record, Hold] {
        assert!(actions.contains(&action), "no seed led to {action:?}");
    }
}
