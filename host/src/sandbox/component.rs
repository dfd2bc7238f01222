//! Turns wasm into something to call, or says why it is no plugin.

use super::call::{Lanes, Seats, State};
use super::compile::{Compiler, Tier};
use super::contract::*;
use super::{
    Answer, Call, Fault, Guest, INTERFACE_VERSIONS, address_space, clock::Clock, exports::Exports, v0_1, v0_2, wasi,
};
use crate::model::{limits, printable, sha256};
use crate::tasks::Shares;
use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use wasmtime::Store;
use wasmtime::component::{Instance, InstancePre, Linker};

/// In one role. One namespace gets half of them at most.
pub const CALLS_PER_PLUGIN: usize = 32;

pub struct Sandbox {
    linker: Linker<State>,
    compiler: Compiler,
    lanes: Arc<Lanes>,
    /// Half of the instances each. A controller's call may wait for policies, so it must not take what they need.
    instances: [Arc<Shares>; 2],
    /// By digest, so that one component under several names is in memory once.
    loaded: Mutex<HashMap<String, Weak<Component>>>,
}

pub struct Component {
    pub digest: String,
    pub roles: Roles,
    pre: InstancePre<State>,
    exports: Box<dyn Exports>,
    lanes: Arc<Lanes>,
    /// Rules use these too.
    policy_slots: Seats,
    controller_slots: Seats,
}

/// Which interfaces a component exports.
#[derive(Clone, Copy, Debug)]
pub struct Roles {
    pub policy: bool,
    pub controller: bool,
    pub rule: bool,
    pub version: &'static str,
}

impl Sandbox {
    pub fn new() -> Result<Self> {
        Self::with(Tier::Optimised)
    }

    pub fn with(tier: Tier) -> Result<Self> {
        let (engine, target, instances) = address_space::engine(tier)?;
        let mut linker = Linker::new(&engine);
        v0_1::add_to_linker(&mut linker)?;
        v0_2::add_to_linker(&mut linker)?;
        wasi::add_to_linker(&mut linker)?;
        let lanes = Arc::new(Lanes::new(Clock::start(&engine)?));
        let instances = [(); 2].map(|()| Shares::new(instances as usize / 2));
        Ok(Self { linker, compiler: Compiler::new(target)?, lanes, instances, loaded: Mutex::default() })
    }

    pub async fn load(&self, wasm: &[u8]) -> Result<Arc<Component>> {
        check_header(wasm)?;
        let hash = sha256(wasm);
        if let Some(component) = self.loaded.lock().get(&hash).and_then(Weak::upgrade) {
            return Ok(component);
        }
        let compiled = self.compiler.component(self.linker.engine(), wasm, &hash).await?;
        let (pre, roles) = self.link(&compiled)?;
        let seats = |instances: &Arc<Shares>| Seats::new(&hash, Shares::new(CALLS_PER_PLUGIN), instances.clone());
        let [policy_slots, controller_slots] = self.instances.each_ref().map(seats);
        let component = Arc::new(Component {
            digest: format!("sha256:{hash}"),
            roles,
            exports: match roles.version {
                v0_1::VERSION => Box::new(v0_1::Indices::find(&pre, roles)?),
                _ => Box::new(v0_2::Indices::find(&pre, roles)?),
            },
            pre,
            lanes: self.lanes.clone(),
            policy_slots,
            controller_slots,
        });
        let mut loaded = self.loaded.lock();
        loaded.retain(|_, component| component.strong_count() > 0);
        loaded.insert(hash, Arc::downgrade(&component));
        Ok(component)
    }

    fn link(&self, compiled: &wasmtime::component::Component) -> Result<(InstancePre<State>, Roles)> {
        let (engine, shape) = (self.linker.engine(), compiled.component_type());
        let imports: Vec<&str> = shape.imports(engine).map(|(name, _)| name).collect();
        let exports: Vec<&str> = shape.exports(engine).map(|(name, _)| name).collect();
        for name in imports.iter().chain(&exports).filter(|name| name.starts_with("trimtab:plugin/")) {
            let version = printable(name.split_once('@').map_or("none", |(_, version)| version), 40);
            ensure!(
                INTERFACE_VERSIONS.contains(&&*version),
                "it is built for interface version {version}, and this host has {}",
                INTERFACE_VERSIONS.join(" and ")
            );
        }
        let has = |interface: &str, version: &str| exports.contains(&&*format!("trimtab:plugin/{interface}@{version}"));
        let version = INTERFACE_VERSIONS.into_iter().find(|version| has("describe", version));
        let version = version.context("it is not a Trimtab plugin: it does not export trimtab:plugin/describe")?;
        let [policy, controller, rule] = ["policy", "controller", "rule"].map(|role| has(role, version));
        ensure!(policy || controller || rule, "it is not a Trimtab plugin: it exports no rule, policy or controller");
        let roles = Roles { policy, controller, rule, version };

        let pre = if imports.iter().any(|name| name.starts_with("wasi:http/")) {
            // JavaScript engines import this for `fetch`, whether or not the script uses it.
            let mut linker = self.linker.clone();
            linker.define_unknown_imports_as_traps(compiled)?;
            linker.instantiate_pre(compiled)
        } else {
            self.linker.instantiate_pre(compiled)
        };
        Ok((pre.map_err(anyhow::Error::from).context("it imports something that this host does not have")?, roles))
    }
}

fn check_header(wasm: &[u8]) -> Result<()> {
    ensure!(
        wasm.len() <= limits::PLUGIN_BYTES,
        "it is over the limit of {} MiB for a plugin",
        limits::PLUGIN_BYTES / limits::MIB
    );
    match wasm {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => Ok(()),
        [0, b'a', b's', b'm', _, _, 0, 0, ..] => bail!("it is a core WebAssembly module, not a component"),
        _ => bail!("it is not WebAssembly"),
    }
}

impl Component {
    /// The names of its imports, and of its exports.
    pub fn interfaces(&self) -> [Vec<String>; 2] {
        let (engine, shape) = (self.pre.engine(), self.pre.component().component_type());
        [
            shape.imports(engine).map(|(name, _)| name.into()).collect(),
            shape.exports(engine).map(|(name, _)| name.into()).collect(),
        ]
    }

    async fn call<T>(
        &self,
        slots: &Seats,
        call: Call,
        export: impl AsyncFnOnce(&mut Store<State>, Instance) -> wasmtime::Result<T>,
    ) -> Result<T, Fault> {
        let _seat = slots.take(&*call.imports).await;
        self.lanes.run(&self.pre, call, export).await
    }
}

fn objects(desired: Option<&str>, live: Option<&str>) -> Objects {
    Objects { desired: desired.map(String::from), live: live.map(String::from) }
}

#[async_trait]
impl Guest for Component {
    async fn manifest(&self, call: Call, config: Option<&str>) -> Result<String, Fault> {
        let (Self { exports, policy_slots: slots, .. }, config) = (self, config.map(String::from));
        self.call(slots, call, async |store, instance| exports.manifest((store, instance), config).await).await
    }

    async fn decide(&self, call: Call, desired: Option<&str>, live: Option<&str>) -> Answer<PolicyAnswer> {
        let Self { exports, policy_slots: slots, .. } = self;
        self.call(slots, call, async |store, instance| exports.decide((store, instance), objects(desired, live)).await)
            .await
    }

    async fn review(&self, call: Call, desired: Option<&str>, live: Option<&str>) -> Answer<RuleAnswer> {
        let Self { exports, policy_slots: slots, .. } = self;
        self.call(slots, call, async |store, instance| exports.review((store, instance), objects(desired, live)).await)
            .await
    }

    async fn judge(&self, call: Call, role: Judge, live: &str) -> Answer<Option<Health>> {
        let Self { exports, policy_slots: slots, .. } = self;
        self.call(slots, call, async |store, instance| exports.judge((store, instance), role, live.into()).await).await
    }

    async fn decides_removal(&self, call: Call, role: Judge) -> Result<bool, Fault> {
        let Self { exports, policy_slots: slots, .. } = self;
        self.call(slots, call, async |store, instance| exports.decides_removal((store, instance), role).await).await
    }

    async fn reconcile(&self, call: Call, object: &str) -> Answer<ControllerAnswer> {
        let Self { exports, controller_slots: slots, .. } = self;
        self.call(slots, call, async |store, instance| exports.reconcile((store, instance), object.into()).await).await
    }

    async fn finalize(&self, call: Call, object: &str) -> Answer<Teardown> {
        let Self { exports, controller_slots: slots, .. } = self;
        self.call(slots, call, async |store, instance| exports.finalize((store, instance), object.into()).await).await
    }
}
