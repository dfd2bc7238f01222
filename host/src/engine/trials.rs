//! Asks other versions of a plugin about a parent that has just been reconciled. Nothing here writes.

use super::world::{LiveWorld, Rehearsal};
use crate::model::{Object, ObjectRef, diff::Diff, secrets::Redactor};
use crate::planner::{Plan, Planner, report::Child, report::Report, without_marks};
use crate::plugins::{Outcome, Outcomes, Plugin, PluginSet, Probation};
use serde_json::{Value, json};
use std::{collections::BTreeMap, sync::Arc};

pub struct Trials<'a> {
    pub controller: &'a str,
    pub plugins: &'a Arc<PluginSet>,
    pub world: &'a Arc<LiveWorld>,
}

/// A plan that is not carried out, and where one version broke in making it.
struct Rehearsed {
    report: Report,
    breakages: Vec<(ObjectRef, String)>,
}

impl Trials<'_> {
    /// `outcome` is None if the parent is gone or is none of this controller's business.
    pub async fn run(&self, key: &ObjectRef, outcome: Option<(&Arc<Object>, &Plan)>) {
        for registration in self.plugins.registrations() {
            if let Some(candidate) = &registration.candidate {
                let outcomes = match outcome {
                    None => Vec::new(),
                    Some((parent, _)) if candidate.canary.is_none() => self.shadow(&candidate.plugin, parent).await,
                    Some((_, plan)) => failures(plan.breakages(&candidate.plugin, key)),
                };
                candidate.record(self.controller, key, outcomes);
            }
            if let (Some(probation), Ok(active), Some((parent, plan))) =
                (&registration.probation, &registration.plugin, outcome)
            {
                self.review(probation, parent, plan.breakages(active, key)).await;
            }
        }
    }

    async fn review(&self, probation: &Probation, parent: &Arc<Object>, breakages: Vec<(ObjectRef, String)>) {
        let is_older = parent.meta.creation_timestamp.is_some_and(|created| created <= probation.since);
        if breakages.is_empty() || !is_older || !Probation::is_running(probation.since) || probation.verdict().is_some()
        {
            return;
        }
        let earlier = self.rehearse(Some(&probation.previous), parent, jiff::Timestamp::now()).await;
        let was_handled =
            |(object, _): &(ObjectRef, String)| earlier.breakages.iter().all(|(other, _)| other != object);
        if let Some((object, why)) = breakages.into_iter().find(was_handled) {
            probation.fail(format!("on {object}, which the previous version handles, {why}"));
        }
    }

    async fn shadow(&self, candidate: &Arc<Plugin>, parent: &Arc<Object>) -> Outcomes {
        // Both are rehearsed, so that both see one clock and one random seed.
        let now = jiff::Timestamp::now();
        let active = self.rehearse(None, parent, now).await;
        let tried = self.rehearse(Some(candidate), parent, now).await;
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
        outcomes.extend(failures(tried.breakages));
        outcomes.into_iter().collect()
    }

    /// With a version in its name's registration, or else with the plugin set as it is.
    async fn rehearse(&self, version: Option<&Arc<Plugin>>, parent: &Arc<Object>, now: jiff::Timestamp) -> Rehearsed {
        let plugins = version.map_or_else(|| self.plugins.clone(), |version| Arc::new(self.plugins.with(version)));
        let planner = Planner::new(Arc::new(Rehearsal { live: self.world.clone(), now }), plugins);
        let plan = planner.plan(self.controller, parent, None).await;
        let breakages = version.map(|version| plan.breakages(version, &parent.reference)).unwrap_or_default();
        Rehearsed { report: Report::new(self.controller, parent, &plan, planner.redactor()), breakages }
    }
}

fn failures(breakages: Vec<(ObjectRef, String)>) -> Outcomes {
    breakages.into_iter().map(|(object, why)| (object, Outcome::Failed(why))).collect()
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
