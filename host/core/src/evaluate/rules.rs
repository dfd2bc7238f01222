//! The rules that stand in front of a policy, or of the API server.
//!
//! They run in order. Each sees the one before's result, and the first that does not pass ends the chain. One that is
//! broken or unavailable ends it too, and is never skipped. One that only warns has no effect on the chain.

use super::calls::{Calls, bounded};
use super::context::{Context, Subject};
use super::output::{parse_any_size, parse_object};
use crate::apply::intent;
use crate::evaluate::{Admitted, Judgement, RuleNote};
use crate::finding::{Cause, Finding};
use crate::model::{Kind, Object, ObjectRef, Reason, Review, fingerprint};
use crate::plugins::contract::{Decision, Health, Judge, RawReason, RuleAnswer, Verdict};
use crate::plugins::{Doubt, Fault, Plugin, Registration};
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Default)]
pub struct Chain {
    pub notes: Vec<RuleNote>,
    /// The desired object, if any rule changed it.
    pub amended: Option<String>,
    /// The first opinion that a rule had of the object's health.
    pub health: Option<Health>,
    /// What the rules that only warn would have done, each with its name.
    warnings: Vec<(String, String)>,
}

/// A wait, a refusal or a release, and the call that gave it.
pub struct Halt {
    pub decision: Decision,
    pub call: Arc<Context>,
}

impl Chain {
    /// Asks every rule that covers an object. `desired` is None for a removal, which fails if a plugin that cannot be
    /// asked may cover the object. So does any write, while a new leader has not tried every Plugin.
    pub async fn run(
        &mut self,
        calls: &Arc<Calls>,
        subject: &Subject,
        desired: Option<&str>,
    ) -> Result<Option<Halt>, Finding> {
        let plugins = calls.plugins_for(&subject.target.kind);
        for registration in plugins.rules() {
            if registration.rule.only_warns {
                self.ask_aside(calls, registration, subject, desired).await;
                continue;
            }
            let Some(rule) = serving(calls, registration, subject, self.amended.as_deref().or(desired)).await? else {
                continue;
            };
            if let Some(halt) = self.add(calls, &rule, subject, desired).await? {
                return Ok(Some(halt));
            }
        }
        for possible in plugins.possible_guards() {
            if desired.is_none() || possible.doubt == Doubt::Untried {
                let labels = labels(subject, self.amended.as_deref().or(desired));
                if calls.is_in_scope(&possible.scope, &subject.target, &labels).await? {
                    return Err(possible.finding());
                }
            }
        }
        Ok(None)
    }

    /// Asks a rule that only warns, and notes what it would have done.
    async fn ask_aside(&mut self, calls: &Arc<Calls>, rule: &Registration, subject: &Subject, desired: Option<&str>) {
        let (desired, mut aside) = (self.amended.as_deref().or(desired), Self::default());
        let halt = match serving(calls, rule, subject, desired).await {
            Ok(Some(version)) => aside.add(calls, &version, subject, desired).await,
            none => none.map(|_| None),
        };
        let answer = halt.map(|halt| (aside.admitted(calls, halt), aside.notes.pop()));
        let warning = Judgement::of(&rule.name, answer, &calls.redactor).warning(&rule.name, desired.is_none());
        self.warnings.extend(warning.map(|warning| (rule.name.clone(), warning)));
    }

    /// Hands the warnings to the parent's plan.
    pub fn report_warnings(&mut self, calls: &Calls, object: &ObjectRef) {
        for (rule, warning) in self.warnings.drain(..) {
            calls.warnings.lock().entry(rule).or_default().insert(object.clone(), warning);
        }
    }

    /// Returns what a chain of one rule means for a request.
    pub fn admitted(&mut self, calls: &Calls, halt: Option<Halt>) -> Admitted {
        match halt.map(|halt| (halt.decision, halt.call)) {
            None => self.amended.take().map_or(Admitted::AsItIs, Admitted::As),
            Some((Decision::Wait(reason) | Decision::Refuse(reason), _)) => Admitted::Denied(calls.reason(&reason)),
            Some((_, call)) => {
                let why = self.notes[0].reason.as_ref().map_or("it is to be kept", |reason| &reason.message);
                Admitted::Denied(Reason::new("Kept", format!("rule {}: {why}", call.plugin.name)))
            }
        }
    }

    /// Says what the rules were asked and what they made of it, if any was asked.
    pub fn review(&self, calls: &Calls, kind: &Kind, desired: &str) -> Option<Review> {
        let has_say = |note: &&RuleNote| self.amended.is_none() || note.amendment.is_some();
        let rules = Vec::from_iter(self.notes.iter().filter(has_say).map(|note| &*note.plugin)).join(", ");
        (!rules.is_empty()).then(|| {
            let versions = calls.plugins_for(kind).rules().into_iter().flat_map(|rule| &rule.plugin);
            let versions = Vec::from_iter(versions.map(|rule| (&rule.digest, &rule.config)));
            Review { rules, question: fingerprint((desired, versions)), answer: fingerprint(&self.amended) }
        })
    }

    /// Asks one more rule.
    pub async fn add(
        &mut self,
        calls: &Arc<Calls>,
        rule: &Arc<Plugin>,
        subject: &Subject,
        desired: Option<&str>,
    ) -> Result<Option<Halt>, Finding> {
        let desired = self.amended.as_deref().or(desired);
        if desired.is_none() && !rule.rule.guards_removal {
            return Ok(None);
        }
        if let Some(version) = desired.and(rule.rule.other_version(&subject.target.kind)) {
            let message =
                format!("rule {} is written for version {version} of this kind; use that apiVersion", rule.name);
            return Err(Finding::new(Cause::Invalid, "OtherVersion", message));
        }
        let call = Context::new(calls, rule, Subject { memo: None, ..subject.clone() }, None);
        let answer = call.review(desired).await;
        let answer =
            answer.and_then(|it| checked(calls, rule, subject, desired, it).map_err(|fault| calls.blame(rule, &fault)));
        let said = answer.as_ref().ok();
        let amended =
            said.and_then(|it| if let Verdict::Amend(text) = &it.verdict { Some(text.clone()) } else { None });
        self.notes.push(RuleNote {
            plugin: rule.name.clone(),
            verdict: said.map(|answer| answer.verdict.name()),
            reason: said.and_then(|answer| answer.reason.as_ref()).map(|reason| calls.reason(reason)),
            recheck_after: said.and_then(|answer| answer.recheck_after).map(bounded),
            seen: call.snapshot(desired),
            amendment: desired.zip(amended).map(|(before, after)| [before.into(), after]),
        });
        let RuleAnswer { verdict, health, .. } = answer?;
        self.health = self.health.take().or(health.map(|health| signed_health(rule, health)));
        let decision = match verdict {
            Verdict::Pass => return Ok(None),
            Verdict::Amend(text) => {
                self.amended = Some(text);
                return Ok(None);
            }
            Verdict::Release => Decision::Release,
            Verdict::Wait(reason) => Decision::Wait(signed(rule, reason)),
            Verdict::Refuse(reason) => Decision::Refuse(signed(rule, reason)),
        };
        Ok(Some(Halt { decision, call }))
    }
}

/// Returns the first opinion that a rule has of a live object's health.
pub async fn health(calls: &Arc<Calls>, subject: &Subject) -> Result<Option<Health>, Finding> {
    for registration in calls.plugins_for(&subject.target.kind).rules().into_iter().filter(|it| !it.rule.only_warns) {
        let Some(rule) = serving(calls, registration, subject, None).await? else { continue };
        let call = Context::new(calls, &rule, Subject { memo: None, ..subject.clone() }, None);
        if let Some(health) = call.judge(Judge::Rule).await? {
            return Ok(Some(signed_health(&rule, health)));
        }
    }
    Ok(None)
}

/// Returns the version of a rule that acts on an object, if any does.
pub async fn serving(
    calls: &Calls,
    registration: &Registration,
    subject: &Subject,
    desired: Option<&str>,
) -> Result<Option<Arc<Plugin>>, Finding> {
    let target = &subject.target;
    if !registration.rule_claims().any(|claim| claim.covers(&target.kind)) {
        return Ok(None);
    }
    let labels = labels_for(registration, subject, desired);
    if !calls.is_in_scope(&registration.scope, target, &labels).await? {
        return Ok(None);
    }
    let version = calls.version_for(registration, target, &labels).await?;
    Ok(version.rule.covers(&target.kind).then_some(version))
}

/// Returns the labels that a plugin's scope is matched against. They are read only if it needs them.
pub fn labels_for(registration: &Registration, subject: &Subject, desired: Option<&str>) -> BTreeMap<String, String> {
    let needs_labels = !registration.scope.objects.selects_all() || registration.candidate.is_some();
    if needs_labels { labels(subject, desired) } else { BTreeMap::new() }
}

fn labels(subject: &Subject, desired: Option<&str>) -> BTreeMap<String, String> {
    let object = desired.map_or(subject.live.clone(), |desired| Object::parse(&subject.target.kind, desired).ok());
    object.map(|object| object.meta.labels.clone()).unwrap_or_default()
}

/// Checks a rule's answer. An amendment is normalised as the object was, and becomes a pass if it changes nothing.
fn checked(
    calls: &Calls,
    rule: &Plugin,
    subject: &Subject,
    desired: Option<&str>,
    answer: RuleAnswer,
) -> Result<RuleAnswer, Fault> {
    let is_final = subject.requester.as_ref().is_some_and(|requester| requester.is_final);
    let verdict = match (answer.verdict, desired) {
        (Verdict::Amend(_), None) => return Err(Fault::invalid("it cannot amend an object that is being removed")),
        (Verdict::Release, Some(_)) => return Err(Fault::invalid("it cannot release an object that is wanted")),
        (Verdict::Amend(text), Some(desired)) if text == desired || is_final => Verdict::Pass,
        (Verdict::Amend(text), Some(desired)) => {
            calls.redactor.learn(&text);
            let parse = if subject.requester.is_some() { parse_any_size } else { parse_object };
            let mut object = parse(&text, "its object")?;
            check_identity(&object, &subject.target)?;
            if subject.requester.is_none() {
                // The policy's answer is normalised again, by what the API server says of the kind.
                intent::normalise(&mut object, &subject.target, subject.target.kind.looks_built_in())
                    .map_err(Fault::invalid)?;
            }
            let text = serde_json::to_string(&object).unwrap_or_default();
            if text == desired { Verdict::Pass } else { Verdict::Amend(text) }
        }
        (verdict, _) => verdict,
    };
    // Admission would never ask for this amendment, so only children would get it.
    if matches!(verdict, Verdict::Amend(_)) && !rule.rule.filter.on_write.may_amend() {
        return Err(Fault::invalid("it amended an object, and its manifest says that it never does"));
    }
    Ok(RuleAnswer { verdict, ..answer })
}

/// Checks that an amended object is still the target.
fn check_identity(object: &Value, target: &ObjectRef) -> Result<(), Fault> {
    let [name, namespace] = ["name", "namespace"].map(|field| object["metadata"][field].as_str());
    let is_same = object["apiVersion"] == target.kind.api_version
        && object["kind"] == target.kind.name
        && name.unwrap_or_default() == target.name
        && namespace.is_none_or(|namespace| Some(namespace) == target.namespace());
    if is_same { Ok(()) } else { Err(Fault::invalid("it changed the object's apiVersion, kind, namespace or name")) }
}

fn signed(rule: &Plugin, reason: RawReason) -> RawReason {
    RawReason { message: format!("rule {}: {}", rule.name, reason.message), ..reason }
}

fn signed_health(rule: &Plugin, health: Health) -> Health {
    match health {
        Health::Ready => Health::Ready,
        Health::Progressing(reason) => Health::Progressing(signed(rule, reason)),
        Health::Failed(reason) => Health::Failed(signed(rule, reason)),
    }
}
