//! `wit/0.2.0`. Its generated types go no further than this module.
#![expect(clippy::duplicate_mod, reason = "the same source is compiled against each version's types")]

#[path = "unchanged/convert.rs"]
mod convert;
#[path = "unchanged/imports.rs"]
mod imports;

use super::contract::*;
use super::exports::{Exports, Replied, Running, exported};
use super::{Roles, call::State};
use async_trait::async_trait;
use bindings::exports::trimtab::plugin::{controller, describe, policy, rule};
use bindings::trimtab::plugin::{admission, http, namespace};
use std::{mem::take, time::Duration};
use wasmtime::Result;
use wasmtime::component::{HasSelf, InstancePre, Linker};

pub const VERSION: &str = "0.2.0";

mod bindings {
    wasmtime::component::bindgen!({
        path: "../wit/0.2.0",
        world: "operator-plugin",
        imports: {
            "trimtab:plugin/context.get": async | trappable,
            "trimtab:plugin/context.list": async | trappable,
            "trimtab:plugin/context.children": async | trappable,
            "trimtab:plugin/context.holding": async | trappable,
            "trimtab:plugin/context.parse-manifests": async | trappable,
            "trimtab:plugin/http.send": async | trappable,
            "trimtab:plugin/namespace.is-terminating": async | trappable,
            default: trappable,
        },
        exports: { default: async },
    });
}

pub fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    bindings::OperatorPlugin::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

pub struct Indices {
    describe: describe::GuestIndices,
    policy: Option<policy::GuestIndices>,
    controller: Option<controller::GuestIndices>,
    rule: Option<rule::GuestIndices>,
}

impl Indices {
    pub fn find(pre: &InstancePre<State>, roles: Roles) -> Result<Self> {
        Ok(Self {
            describe: describe::GuestIndices::new(pre)?,
            policy: roles.policy.then(|| policy::GuestIndices::new(pre)).transpose()?,
            controller: roles.controller.then(|| controller::GuestIndices::new(pre)).transpose()?,
            rule: roles.rule.then(|| rule::GuestIndices::new(pre)).transpose()?,
        })
    }
}

#[async_trait]
impl Exports for Indices {
    async fn manifest(&self, (store, instance): Running<'_>, config: Option<String>) -> Result<String> {
        self.policy.as_ref().map(|policy| policy.load(&mut *store, &instance)).transpose()?;
        self.controller.as_ref().map(|controller| controller.load(&mut *store, &instance)).transpose()?;
        self.rule.as_ref().map(|rule| rule.load(&mut *store, &instance)).transpose()?;
        self.describe.load(&mut *store, &instance)?.call_manifest(store, config.as_ref()).await
    }

    async fn decide(&self, (store, instance): Running<'_>, objects: Objects) -> Replied<PolicyAnswer> {
        let policy = exported(&self.policy, "policy")?.load(&mut *store, &instance)?;
        policy.call_decide(store, objects.desired.as_ref(), objects.live.as_ref()).await.map(convert::result)
    }

    async fn reconcile(&self, (store, instance): Running<'_>, object: String) -> Replied<ControllerAnswer> {
        let controller = exported(&self.controller, "controller")?.load(&mut *store, &instance)?;
        Ok(controller.call_reconcile(store, &object).await?.map(plan).map_err(Into::into))
    }

    async fn finalize(&self, (store, instance): Running<'_>, object: String) -> Replied<Teardown> {
        let controller = exported(&self.controller, "controller")?.load(&mut *store, &instance)?;
        Ok(controller.call_finalize(store, &object).await?.map(teardown).map_err(Into::into))
    }

    async fn review(&self, (store, instance): Running<'_>, objects: Objects) -> Replied<RuleAnswer> {
        let rule = exported(&self.rule, "rule")?.load(&mut *store, &instance)?;
        rule.call_review(store, objects.desired.as_ref(), objects.live.as_ref()).await.map(convert::result)
    }

    async fn judge(&self, (store, instance): Running<'_>, role: Judge, live: String) -> Replied<Option<Health>> {
        let judged = match role {
            Judge::Policy => {
                exported(&self.policy, "policy")?.load(&mut *store, &instance)?.call_judge(store, &live).await
            }
            Judge::Rule => exported(&self.rule, "rule")?.load(&mut *store, &instance)?.call_judge(store, &live).await,
        };
        Ok(judged?.map(|health| health.map(Into::into)).map_err(Into::into))
    }

    async fn decides_removal(&self, (store, instance): Running<'_>, role: Judge) -> Result<bool> {
        match role {
            Judge::Policy => {
                exported(&self.policy, "policy")?.load(&mut *store, &instance)?.call_decides_removal(store).await
            }
            Judge::Rule => {
                exported(&self.rule, "rule")?.load(&mut *store, &instance)?.call_decides_removal(store).await
            }
        }
    }
}

impl admission::Host for State {
    fn asked_by(&mut self) -> Result<Option<admission::Requester>> {
        let lower =
            |Requester { username, groups, is_final }| admission::Requester { username, groups, is_final, extra: None };
        Ok(self.imports.requester().map(lower))
    }
}

impl namespace::Host for State {
    async fn is_terminating(&mut self) -> Result<bool> {
        Ok(self.for_read()?.is_namespace_terminating().await)
    }
}

fn all<T: Into<U>, U>(items: &mut Vec<T>) -> Vec<U> {
    take(items).into_iter().map(Into::into).collect()
}

fn request(mut request: http::Request) -> HttpRequest {
    let [peer, tls_secret] = [&mut request.peer, &mut request.tls_secret].map(|it| it.take().map(Into::into));
    HttpRequest { peer, tls_secret, ..request.into() }
}

fn plan(mut plan: controller::Plan) -> ControllerAnswer {
    let (keep, steps) = (all(&mut plan.keep), all(&mut plan.steps));
    let (events, gauges) = (all(&mut plan.events), all(&mut plan.gauges));
    ControllerAnswer { keep, steps, events, gauges, ..plan.into() }
}

fn teardown(mut teardown: controller::Teardown) -> Teardown {
    let controller::Teardown::Blocked(blocked) = &mut teardown else { return Teardown::Done };
    let (steps, events) = (all(&mut blocked.steps), all(&mut blocked.events));
    match teardown.into() {
        Teardown::Blocked(blocked) => Teardown::Blocked(Blocked { steps, events, ..blocked }),
        Teardown::Done => Teardown::Done,
    }
}

impl From<controller::Event> for RawEvent {
    fn from(controller::Event { reason, is_warning }: controller::Event) -> Self {
        Self { reason: reason.into(), is_warning }
    }
}

impl From<controller::Gauge> for Gauge {
    fn from(controller::Gauge { name, labels, value }: controller::Gauge) -> Self {
        Self { name, labels, value }
    }
}

impl From<rule::Ruling> for RuleAnswer {
    fn from(ruling: rule::Ruling) -> Self {
        let verdict = match ruling.verdict {
            rule::Verdict::Pass => Verdict::Pass,
            rule::Verdict::Amend(object) => Verdict::Amend(object),
            rule::Verdict::Release => Verdict::Release,
            rule::Verdict::Wait(reason) => Verdict::Wait(reason.into()),
            rule::Verdict::Refuse(reason) => Verdict::Refuse(reason.into()),
        };
        Self {
            verdict,
            reason: ruling.reason.map(Into::into),
            health: ruling.health.map(Into::into),
            recheck_after: ruling.recheck_after_ms.map(Duration::from_millis),
        }
    }
}
