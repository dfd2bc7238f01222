//! `wit/0.1.0`. Its generated types go no further than this module.

#[path = "unchanged/convert.rs"]
mod convert;
#[path = "unchanged/imports.rs"]
mod imports;

use super::contract::*;
use super::exports::{Exports, Replied, Running, exported};
use super::{Roles, call::State};
use async_trait::async_trait;
use bindings::exports::trimtab::plugin::{controller, describe, policy};
use wasmtime::Result;
use wasmtime::component::{HasSelf, InstancePre, Linker};

pub const VERSION: &str = "0.1.0";

mod bindings {
    wasmtime::component::bindgen!({
        path: "../wit/0.1.0",
        world: "operator-plugin",
        imports: {
            "trimtab:plugin/context.get": async | trappable,
            "trimtab:plugin/context.list": async | trappable,
            "trimtab:plugin/context.children": async | trappable,
            "trimtab:plugin/context.holding": async | trappable,
            "trimtab:plugin/context.parse-manifests": async | trappable,
            "trimtab:plugin/http.send": async | trappable,
            default: trappable,
        },
        exports: { default: async },
    });
}

pub fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    bindings::OperatorPlugin::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

fn request(request: bindings::trimtab::plugin::http::Request) -> HttpRequest {
    request.into()
}

pub struct Indices {
    describe: describe::GuestIndices,
    policy: Option<policy::GuestIndices>,
    controller: Option<controller::GuestIndices>,
}

impl Indices {
    pub fn find(pre: &InstancePre<State>, roles: Roles) -> Result<Self> {
        Ok(Self {
            describe: describe::GuestIndices::new(pre)?,
            policy: roles.policy.then(|| policy::GuestIndices::new(pre)).transpose()?,
            controller: roles.controller.then(|| controller::GuestIndices::new(pre)).transpose()?,
        })
    }
}

#[async_trait]
impl Exports for Indices {
    async fn manifest(&self, (store, instance): Running<'_>, config: Option<String>) -> Result<String> {
        self.policy.as_ref().map(|policy| policy.load(&mut *store, &instance)).transpose()?;
        self.controller.as_ref().map(|controller| controller.load(&mut *store, &instance)).transpose()?;
        self.describe.load(&mut *store, &instance)?.call_manifest(store, config.as_ref()).await
    }

    async fn decide(&self, (store, instance): Running<'_>, objects: Objects) -> Replied<PolicyAnswer> {
        let policy = exported(&self.policy, "policy")?.load(&mut *store, &instance)?;
        policy.call_decide(store, objects.desired.as_ref(), objects.live.as_ref()).await.map(convert::result)
    }

    async fn reconcile(&self, (store, instance): Running<'_>, object: String) -> Replied<ControllerAnswer> {
        let controller = exported(&self.controller, "controller")?.load(&mut *store, &instance)?;
        controller.call_reconcile(store, &object).await.map(convert::result)
    }

    async fn finalize(&self, (store, instance): Running<'_>, object: String) -> Replied<Teardown> {
        let controller = exported(&self.controller, "controller")?.load(&mut *store, &instance)?;
        controller.call_finalize(store, &object).await.map(convert::result)
    }

    async fn review(&self, _: Running<'_>, _: Objects) -> Replied<RuleAnswer> {
        wasmtime::bail!("this version has no rules")
    }

    /// There is no question about health alone, so it is taken from the answer about a removal.
    async fn judge(&self, running: Running<'_>, _: Judge, live: String) -> Replied<Option<Health>> {
        if live == "null" {
            return Ok(Ok(None));
        }
        Ok(self.decide(running, Objects { desired: None, live: Some(live) }).await?.map(|answer| answer.health))
    }

    async fn decides_removal(&self, _: Running<'_>, _: Judge) -> Result<bool> {
        Ok(true)
    }
}
