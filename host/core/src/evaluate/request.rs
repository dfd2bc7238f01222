//! One rule on someone else's request to the API server.

use super::amendments;
use super::context::Subject;
use super::judgement::Judgement;
use super::notes::RuleNote;
use super::rules;
use super::rules::Chain;
use crate::evaluate::Calls;
use crate::finding::{Cause, Finding};
use crate::model::limits::{self, Shape};
use crate::model::secrets::Redactor;
use crate::model::{Object, ObjectRef, Reason};
use crate::plugins::contract::Requester;
use crate::plugins::{Plugin, PluginSet, Registration};
use crate::ports::Ports;
use serde_json::json;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// Someone's create, update or delete.
#[derive(Clone)]
pub struct Request {
    /// The object's kind and name.
    pub target: ObjectRef,
    /// The object as it would be, without managedFields. None for a delete.
    pub object: Option<String>,
    /// The object as it is. None for a create.
    pub old: Option<Arc<Object>>,
    /// Who has sent it.
    pub requester: Requester,
    /// Nobody has sent it, and it only asks about an object that exists.
    pub is_audit: bool,
}

impl Request {
    /// The user that an audit's requests come from.
    const AUDITOR: &str = "trimtab:audit";

    /// Makes a request that asks about an object, which may be stored as `old`. `plural` names its resource.
    pub fn audit(object: &Object, old: Option<Arc<Object>>, plural: &str) -> Self {
        let kind = &object.reference.kind;
        let resource = json!({"group": kind.group(), "version": kind.version(), "resource": plural});
        let request = Some(json!({"resource": resource, "requestResource": resource, "dryRun": true}));
        let requester = Requester { username: Self::AUDITOR.into(), groups: Vec::new(), is_final: false, request };
        // With sorted keys, as an SDK writes it. One that nests too deeply stays as it is, and is reported.
        let text = Some(object.value()).filter(|it| !it.is_null()).map_or(object.json().into(), |it| it.to_string());
        Self { target: object.reference.clone(), object: Some(text), old, requester, is_audit: true }
    }
}

/// A rule's answer to a request.
#[derive(Clone, Debug, PartialEq)]
pub enum Admitted {
    /// It passes unchanged.
    AsItIs,
    /// It passes with this object instead.
    As(String),
    /// It is refused.
    Denied(Reason),
}

/// Asks rules about requests.
pub struct Admitter {
    calls: Arc<Calls>,
}

impl Admitter {
    /// Makes one that asks these plugins.
    pub fn new(ports: Ports, plugins: Arc<PluginSet>) -> Self {
        Self { calls: Calls::new(ports, plugins, Arc::default()) }
    }

    /// Returns what masks the Secret values that the rules have seen.
    pub fn redactor(&self) -> &Redactor {
        &self.calls.redactor
    }

    /// Returns the version of a rule that acts on a request, if any does.
    pub async fn rule_for(
        &self,
        registration: &Registration,
        request: &Request,
    ) -> Result<Option<Arc<Plugin>>, Finding> {
        rules::serving(&self.calls, registration, &self.subject_of(request), request.object.as_deref()).await
    }

    /// Whether a request's object is known to be in a rule's scope, whatever its kind.
    pub async fn is_in_scope(&self, registration: &Registration, request: &Request) -> bool {
        let labels = rules::labels_for(registration, &self.subject_of(request), request.object.as_deref());
        self.calls.is_in_scope(&registration.scope, &request.target, &labels).await == Ok(true)
    }

    /// Whether the canary of this rule was the version that [`Self::rule_for`] chose.
    pub fn gave_to_canary(&self, rule: &str, object: &ObjectRef) -> bool {
        self.calls.given_to_canaries.lock().contains(&(rule.into(), object.clone()))
    }

    /// Asks one rule about a request. Also returns what the rule said, if it was called.
    pub async fn admit(&self, rule: &Arc<Plugin>, request: &Request) -> Result<(Admitted, Option<RuleNote>), Finding> {
        self.make_room_for(request)?;
        request.object.iter().for_each(|object| self.redactor().learn(object));
        let mut chain = Chain::default();
        let halt = chain.add(&self.calls, rule, &self.subject_of(request), request.object.as_deref()).await?;
        let admitted = match (chain.admitted(&self.calls, halt), request.object.as_deref()) {
            (Admitted::As(amended), Some(given)) => {
                let safe = amendments::made_safe(&*self.calls.ports.reads, request, given, amended).await;
                chain.notes[0].amendment = safe.clone().map(|safe| [given.into(), safe]);
                safe.map_or(Admitted::AsItIs, Admitted::As)
            }
            (admitted, _) => admitted,
        };
        Ok((admitted, chain.notes.pop()))
    }

    /// Says what a rule makes of a request, over both phases of admission. None if the object is not one of its own.
    pub async fn judge(&self, registration: &Registration, request: &Request) -> Option<Judgement> {
        Some(match self.rule_for(registration, request).await.transpose()? {
            Ok(version) => self.judge_by(&version, request).await,
            Err(finding) => Judgement::of(&registration.name, Err(finding), self.redactor()),
        })
    }

    /// Says what one version of a rule makes of a request, over both phases of admission.
    pub async fn judge_by(&self, rule: &Arc<Plugin>, request: &Request) -> Judgement {
        let (on_write, is_delete) = (rule.rule.filter.on_write, request.object.is_none());
        let answer = async {
            let (mut request, mut answer) = (request.clone(), (Admitted::AsItIs, None));
            for (is_final, is_asked) in
                [(false, !is_delete && on_write.may_amend()), (true, is_delete || on_write.may_refuse())]
            {
                if !is_asked || !rule.rule.covers(&request.target.kind) {
                    continue;
                }
                request.requester.is_final = is_final;
                let next = self.admit(rule, &request).await?;
                match &next.0 {
                    Admitted::Denied(_) => return Ok(next),
                    Admitted::As(amended) => request.object = Some(amended.clone()),
                    Admitted::AsItIs if answer.0 != Admitted::AsItIs => continue,
                    Admitted::AsItIs => {}
                }
                answer = next;
            }
            Ok(answer)
        };
        Judgement::of(&rule.name, answer.await, self.redactor())
    }

    /// Raises the calls' limits to fit a request's objects. Fails for one that nests too deeply for a plugin to read.
    fn make_room_for(&self, request: &Request) -> Result<(), Finding> {
        let mut weight = 0;
        for text in request.object.as_deref().into_iter().chain(request.old.as_deref().map(Object::json)) {
            let shape = Shape::of(text);
            if shape.depth > limits::JSON_DEPTH {
                let message = format!("{}: {}", request.target, limits::too_deep());
                return Err(Finding::new(Cause::Invalid, "TooDeep", message));
            }
            weight += shape.weight_with_text(text);
        }
        self.calls.input_weight.store(weight, Ordering::Relaxed);
        Ok(())
    }

    fn subject_of(&self, Request { target, old, requester, .. }: &Request) -> Subject {
        let (requester, now) = (Some(requester.clone()), self.calls.ports.clock.now());
        Subject { target: target.clone(), live: old.clone(), memo: None, parent: None, requester, now }
    }
}
