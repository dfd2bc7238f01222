//! `wit/0.1.0`. Its generated types go no further than this module.

mod convert;
mod imports;

use super::contract::{ControllerAnswer, Failure, PolicyAnswer, Teardown};
use super::{Fault, Roles, call::State};
use bindings::exports::trimtab::plugin::{controller, describe, policy};
use wasmtime::component::{HasSelf, Instance, InstancePre, Linker};
use wasmtime::{Result, Store};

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

/// Where a component's exports are.
pub struct Exports {
    describe: describe::GuestIndices,
    policy: Option<policy::GuestIndices>,
    controller: Option<controller::GuestIndices>,
}

impl Exports {
    pub fn find(pre: &InstancePre<State>, roles: Roles) -> Result<Self> {
        Ok(Self {
            describe: describe::GuestIndices::new(pre)?,
            policy: roles.policy.then(|| policy::GuestIndices::new(pre)).transpose()?,
            controller: roles.controller.then(|| controller::GuestIndices::new(pre)).transpose()?,
        })
    }

    pub async fn manifest(&self, store: &mut Store<State>, instance: Instance, config: Option<&str>) -> Result<String> {
        // Loading checks the types, so a plugin built from an altered contract is refused here and not in use.
        self.policy.as_ref().map(|policy| policy.load(&mut *store, &instance)).transpose()?;
        self.controller.as_ref().map(|controller| controller.load(&mut *store, &instance)).transpose()?;
        self.describe.load(&mut *store, &instance)?.call_manifest(store, config.map(String::from).as_ref()).await
    }

    pub async fn decide(
        &self,
        store: &mut Store<State>,
        instance: Instance,
        desired: Option<&str>,
        live: Option<&str>,
    ) -> Result<Result<PolicyAnswer, Failure>> {
        let policy = self.policy.as_ref().ok_or_else(|| missing("policy"))?.load(&mut *store, &instance)?;
        let (desired, live) = (desired.map(String::from), live.map(String::from));
        policy.call_decide(store, desired.as_ref(), live.as_ref()).await.map(convert::result)
    }

    pub async fn reconcile(
        &self,
        store: &mut Store<State>,
        instance: Instance,
        object: &str,
    ) -> Result<Result<ControllerAnswer, Failure>> {
        self.controller(store, instance)?.call_reconcile(store, &object.into()).await.map(convert::result)
    }

    pub async fn finalize(
        &self,
        store: &mut Store<State>,
        instance: Instance,
        object: &str,
    ) -> Result<Result<Teardown, Failure>> {
        self.controller(store, instance)?.call_finalize(store, &object.into()).await.map(convert::result)
    }

    fn controller(&self, store: &mut Store<State>, instance: Instance) -> Result<controller::Guest> {
        self.controller.as_ref().ok_or_else(|| missing("controller"))?.load(store, &instance)
    }
}

fn missing(role: &str) -> Fault {
    Fault::invalid(format!("it does not export {role}"))
}
