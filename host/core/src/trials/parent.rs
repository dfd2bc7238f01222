//! Tries other versions of a plugin on a parent that has just been reconciled.

use super::{Breakages, Workload, judge};
use crate::apply::intent::without_marks;
use crate::model::diff::Diff;
use crate::model::secrets::Redactor;
use crate::model::{Object, ObjectRef};
use crate::plan::report::{Child, Report};
use crate::plan::{Plan, Planner};
use crate::plugins::{Plugin, PluginSet, TrialResult, TrialResults};
use crate::ports::Ports;
use async_trait::async_trait;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Judges every version that is on trial. `planned` is None if the parent is gone, or is none of this controller's business.
pub async fn after_reconcile(
    planner: &Planner,
    controller: &str,
    key: &ObjectRef,
    planned: Option<(&Arc<Object>, &Plan)>,
) {
    let on_trial = planner.plugins.registrations().iter().filter(|it| it.candidate.is_some() || it.probation.is_some());
    for registration in Vec::from_iter(on_trial) {
        let results = match planned {
            Some((parent, plan)) => {
                let ports = planner.ports().for_trial();
                judge(&Reconciled { planner, controller, parent, plan, ports }, registration).await
            }
            None => Vec::new(),
        };
        registration.candidate.iter().for_each(|candidate| candidate.record(controller, key, results.clone()));
    }
}

struct Reconciled<'a> {
    /// The planner that made the plan.
    planner: &'a Planner,
    controller: &'a str,
    parent: &'a Arc<Object>,
    plan: &'a Plan,
    ports: Ports,
}

/// A plan that is not carried out.
struct TrialPlan {
    report: Report,
    /// Each breakage: on which object, how, and of which plugin.
    broken: Vec<(ObjectRef, String, String)>,
}

#[async_trait]
impl Workload for Reconciled<'_> {
    fn plugins(&self) -> &PluginSet {
        &self.planner.plugins
    }

    fn now(&self) -> jiff::Timestamp {
        self.ports.clock.now()
    }

    fn created(&self) -> Option<jiff::Timestamp> {
        self.parent.meta.creation_timestamp
    }

    fn breakages(&self, version: &Arc<Plugin>) -> Breakages {
        self.plan.breakages(version, &self.parent.reference)
    }

    async fn broken_under(&self, plugins: PluginSet) -> Vec<ObjectRef> {
        self.plan_with(plugins).await.broken.into_iter().map(|(object, ..)| object).collect()
    }

    fn canary(&self, canary: &Arc<Plugin>) -> TrialResults {
        let (parent, plan) = (&self.parent.reference, self.plan);
        let objects = plan.children().map(|child| &child.target).chain([parent]);
        let served = objects.filter(|object| self.planner.gave_to_canary(&canary.name, object));
        let mut results = BTreeMap::from_iter(served.map(|object| (object.clone(), TrialResult::Acted)));
        results
            .extend(plan.breakages(canary, parent).into_iter().map(|(object, why)| (object, TrialResult::Failed(why))));
        results.into_iter().collect()
    }

    async fn shadow(&self, candidate: &Arc<Plugin>) -> TrialResults {
        // Both are planned again, so that both see one clock and one random seed.
        let (parent, plugins) = (self.parent, self.plugins());
        let active = self.plan_with(PluginSet::clone(plugins)).await;
        let tried = self.plan_with(plugins.favouring(candidate)).await;
        let (before, after) = (effects(&active.report), effects(&tried.report));

        let served_in = |plan: &TrialPlan| {
            let is_served = |child: &&Child| {
                child.plugin.iter().chain(child.rules.iter().map(|it| &it.rule)).any(|name| *name == candidate.name)
            };
            let targets = plan.report.children.iter().filter(is_served).map(|child| &child.target);
            Vec::from_iter(targets.map(|target| (target.clone(), compare(&before, &after, target))))
        };
        // Where only the active version is asked, the candidate can differ, and cannot be said to agree.
        let skipped = served_in(&active).into_iter().filter(|(_, result)| *result != TrialResult::Agreed);
        let mut results = BTreeMap::from_iter(skipped.chain(served_in(&tried)));
        if self.controller == candidate.name {
            let differing =
                before.keys().chain(after.keys()).find_map(|target| match compare(&before, &after, target) {
                    TrialResult::Differed(what) => Some(TrialResult::Differed(format!("{target}: {what}"))),
                    _ => None,
                });
            let mut controlled = candidate.manifest.controllers.iter();
            let was_asked = controlled.any(|it| it.kind.is(parent.reference.kind.group(), &parent.reference.kind.name));
            let result = differing.or(was_asked.then_some(TrialResult::Agreed));
            results.extend(result.map(|result| (parent.reference.clone(), result)));
        }
        let errors = tried.report.problems.iter().filter(|problem| problem.is_error);
        for problem in errors.filter(|problem| !active.report.problems.contains(problem)) {
            let object =
                problem.object.as_ref().filter(|object| results.contains_key(object)).unwrap_or(&parent.reference);
            // A refusal is a decision like any other.
            let is_refusal =
                tried.report.children.iter().any(|child| child.target == *object && child.decision == Some("refuse"));
            if let Some(result) = results.get_mut(object).filter(|_| !is_refusal) {
                *result = TrialResult::Failed(problem.reason.message.clone());
            }
        }
        let its_own = tried.broken.into_iter().filter(|(.., plugin)| *plugin == candidate.name);
        results.extend(its_own.map(|(object, why, _)| (object, TrialResult::Failed(why))));
        results.into_iter().collect()
    }
}

impl Reconciled<'_> {
    async fn plan_with(&self, plugins: PluginSet) -> TrialPlan {
        let (parent, plugins) = (self.parent, Arc::new(plugins));
        let planner = Planner::new(self.ports.clone(), plugins.clone());
        let plan = planner.plan(self.controller, parent, None).await;
        let versions = plugins.registrations().iter().flat_map(|registration| &registration.plugin);
        let broken = versions.flat_map(|it| {
            plan.breakages(it, &parent.reference).into_iter().map(|(object, why)| (object, why, it.name.clone()))
        });
        TrialPlan { broken: broken.collect(), report: Report::new(self.controller, parent, &plan, planner.redactor()) }
    }
}

/// What a plan means for one object.
#[derive(Default, PartialEq)]
struct Effect {
    actions: Vec<String>,
    /// The object before and after, if it is written.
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

fn compare(active: &Effects, candidate: &Effects, target: &ObjectRef) -> TrialResult {
    let nothing = Effect::default();
    let [one, other] = [active, candidate].map(|effects| effects.get(target).unwrap_or(&nothing));
    if one == other {
        return TrialResult::Agreed;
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
    TrialResult::Differed(if is_removed {
        action
    } else {
        format!("{action}: {}", Diff::new(result(one), result(other), &Redactor::default()).to_line())
    })
}
