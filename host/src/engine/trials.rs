//! Asks other versions of a plugin about a parent that has just been reconciled. Nothing here writes.

use super::world::{LiveWorld, Rehearsal};
use crate::model::{Object, ObjectRef, diff::Diff, secrets::Redactor};
use crate::planner::{Plan, Planner, report::Child, report::Report, without_marks};
use crate::plugins::{Fallback, Outcome, Outcomes, Plugin, PluginSet, Probation};
use serde_json::{Value, json};
use std::{collections::BTreeMap, sync::Arc};

pub struct Trials<'a> {
    pub controller: &'a str,
    pub plugins: &'a Arc<PluginSet>,
    pub world: &'a Arc<LiveWorld>,
    /// The one that made the plan.
    pub planner: &'a Planner,
}

/// A plan that is not carried out.
struct Rehearsed {
    report: Report,
    /// On which object, how, and which plugin.
    broken: Vec<(ObjectRef, String, String)>,
}

impl Trials<'_> {
    /// `outcome` is None if the parent is gone or is none of this controller's business.
    pub async fn run(&self, key: &ObjectRef, outcome: Option<(&Arc<Object>, &Plan)>) {
        for registration in self.plugins.registrations() {
            if let Some(candidate) = &registration.candidate {
                let outcomes = match outcome {
                    None => Vec::new(),
                    Some((parent, _)) if candidate.canary.is_none() => self.shadow(&candidate.plugin, parent).await,
                    Some((_, plan)) => self.canary(&candidate.plugin, key, plan),
                };
                candidate.record(self.controller, key, outcomes);
            }
            if let (Some(probation), Ok(active), Some((parent, plan))) =
                (&registration.probation, &registration.plugin, outcome)
            {
                self.review(&registration.name, probation, parent, plan.breakages(active, key)).await;
            }
        }
    }

    async fn review(
        &self,
        name: &str,
        probation: &Probation,
        parent: &Arc<Object>,
        breakages: Vec<(ObjectRef, String)>,
    ) {
        if breakages.is_empty() {
            return;
        }
        probation.note_breakage();
        let is_older = parent.meta.creation_timestamp.is_some_and(|created| created <= probation.since);
        if !is_older || !Probation::is_running(probation.since) || probation.verdict().is_some() {
            return;
        }
        for (place, fallback) in probation.fallbacks.iter().enumerate() {
            let its_own = match fallback {
                Fallback::Unavailable => continue,
                Fallback::Version(version) => {
                    self.rehearse(self.plugins.with(version), parent, jiff::Timestamp::now()).await
                }
                Fallback::Standard => self.rehearse(self.plugins.without(name), parent, jiff::Timestamp::now()).await,
            };
            let is_handled = |object| its_own.broken.iter().all(|(other, ..)| other != object);
            if let Some((object, why)) = breakages.iter().find(|(object, _)| is_handled(object)) {
                return probation.fail(object, why, place);
            }
        }
    }

    fn canary(&self, canary: &Arc<Plugin>, parent: &ObjectRef, plan: &Plan) -> Outcomes {
        let objects = plan.children().map(|child| &child.target).chain([parent]);
        let served = objects.filter(|object| self.planner.gave_to_canary(&canary.name, object));
        let mut outcomes = BTreeMap::from_iter(served.map(|object| (object.clone(), Outcome::Acted)));
        outcomes.extend(plan.breakages(canary, parent).into_iter().map(|(object, why)| (object, Outcome::Failed(why))));
        outcomes.into_iter().collect()
    }

    async fn shadow(&self, candidate: &Arc<Plugin>, parent: &Arc<Object>) -> Outcomes {
        // Both are rehearsed, so that both see one clock and one random seed.
        let now = jiff::Timestamp::now();
        let active = self.rehearse(PluginSet::clone(self.plugins), parent, now).await;
        let tried = self.rehearse(self.plugins.favouring(candidate), parent, now).await;
        let (before, after) = (effects(&active.report), effects(&tried.report));

        let children = [&active, &tried].into_iter().flat_map(|rehearsed| &rehearsed.report.children);
        let is_served = |child: &&Child| {
            child.plugin.iter().chain(child.rules.iter().map(|ruled| &ruled.rule)).any(|name| *name == candidate.name)
        };
        let served = children.filter(is_served).map(|child| &child.target);
        let mut outcomes: BTreeMap<ObjectRef, Outcome> =
            served.map(|target| (target.clone(), compare(&before, &after, target))).collect();
        if self.controller == candidate.name {
            let differing =
                before.keys().chain(after.keys()).find_map(|target| match compare(&before, &after, target) {
                    Outcome::Differed(what) => Some(Outcome::Differed(format!("{target}: {what}"))),
                    _ => None,
                });
            outcomes.insert(parent.reference.clone(), differing.unwrap_or(Outcome::Agreed));
        }
        let errors = tried.report.problems.iter().filter(|problem| problem.is_error);
        for problem in errors.filter(|problem| !active.report.problems.contains(problem)) {
            let object =
                problem.object.as_ref().filter(|object| outcomes.contains_key(object)).unwrap_or(&parent.reference);
            // A refusal is a decision like any other.
            let is_refusal =
                tried.report.children.iter().any(|child| child.target == *object && child.decision == Some("refuse"));
            if let Some(outcome) = outcomes.get_mut(object).filter(|_| !is_refusal) {
                *outcome = Outcome::Failed(problem.reason.message.clone());
            }
        }
        let its_own = tried.broken.into_iter().filter(|(.., plugin)| *plugin == candidate.name);
        outcomes.extend(its_own.map(|(object, why, _)| (object, Outcome::Failed(why))));
        outcomes.into_iter().collect()
    }

    async fn rehearse(&self, plugins: PluginSet, parent: &Arc<Object>, now: jiff::Timestamp) -> Rehearsed {
        let plugins = Arc::new(plugins);
        let planner = Planner::new(Arc::new(Rehearsal { live: self.world.clone(), now }), plugins.clone());
        let plan = planner.plan(self.controller, parent, None).await;
        let versions = plugins.registrations().iter().flat_map(|registration| &registration.plugin);
        let broken = versions.flat_map(|it| {
            plan.breakages(it, &parent.reference).into_iter().map(|(object, why)| (object, why, it.name.clone()))
        });
        Rehearsed { broken: broken.collect(), report: Report::new(self.controller, parent, &plan, planner.redactor()) }
    }
}

/// What a plan means for one object.
#[derive(Default, PartialEq)]
struct Effect {
    actions: Vec<String>,
    /// The object before and after, where it is written.
    change: Option<(Value, Value)>,
    problem: Option<String>,
    status: Option<Value>,
}

type Effects = BTreeMap<ObjectRef, Effect>;

fn effects(report: &Report) -> Effects {
    let mut effects = Effects::new();
    for write in report.writes.iter().filter(|write| write.is_shown()) {
        let effect = effects.entry(write.target.clone()).or_default();
        effect.actions.push(write.action.name());
        effect.change = Some((without_marks(write.diff.before.clone()), without_marks(write.diff.after.clone())));
    }
    // Wording is free to change, so only the fact of a problem counts.
    for problem in report.problems.iter() {
        effects.entry(problem.object.as_ref().unwrap_or(&report.parent).clone()).or_default().problem =
            Some(problem.reason.code.clone());
    }
    effects.entry(report.parent.clone()).or_default().status = report.status.clone();
    effects
}

fn compare(active: &Effects, candidate: &Effects, target: &ObjectRef) -> Outcome {
    let nothing = Effect::default();
    let [one, other] = [active, candidate].map(|effects| effects.get(target).unwrap_or(&nothing));
    if one == other {
        return Outcome::Agreed;
    }
    let live = one.change.iter().chain(&other.change).next().map(|(before, _)| before);
    let result = |effect: &Effect| {
        let object = effect.change.as_ref().map(|(_, after)| after).or(live);
        let mut result = object.filter(|object| object.is_object()).cloned().unwrap_or_else(|| json!({}));
        (result["status"], result["problem"]) = (json!(effect.status), json!(effect.problem));
        result
    };
    let action = if other.actions.is_empty() { "no write".into() } else { other.actions.join(", ") };
    let is_removed = other.change.as_ref().is_some_and(|(_, after)| after.is_null());
    Outcome::Differed(if is_removed {
        action
    } else {
        format!("{action}: {}", Diff::new(result(one), result(other), &Redactor::default()).to_line())
    })
}
