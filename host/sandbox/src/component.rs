//! Turns wasm into something to call, or says why it is no plugin.

use crate::call::{InstancePermits, Scheduler, State};
use crate::clock::Clock;
use crate::compile::{Compiler, Tier};
use crate::exports::Exports;
use crate::{CONVERSION_EXPORT, INTERFACE_VERSION, address_space, bindings, wasi};
use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use trimtab_core::model::{limits, printable, sha256};
use trimtab_core::plugins::{CALLS_PER_PLUGIN, Call, Fault};
use trimtab_core::tasks::Shares;
use wasmtime::Store;
use wasmtime::component::{HasSelf, Instance, InstancePre, Linker};

/// Loads components, and holds the pool of instances that their calls share.
pub struct Sandbox {
    linker: Linker<State>,
    compiler: Compiler,
    scheduler: Arc<Scheduler>,
    /// The instances for policies and rules, and those for controllers. A controller's call may wait for policies, so
    /// it must not take what they need.
    instances: [Arc<Shares>; 2],
    /// The components by digest, so that one which runs under several names is in memory once. Each has a lock
    /// that is held while it loads, so that it is compiled once too.
    loaded: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Weak<Component>>>>>,
}

/// A compiled plugin, which is called through [`Guest`](trimtab_core::plugins::Guest).
pub struct Component {
    /// `sha256:` and the hash of its wasm.
    pub digest: String,
    /// The roles that it exports.
    pub roles: Roles,
    pre: InstancePre<State>,
    pub(super) exports: Exports,
    scheduler: Arc<Scheduler>,
    /// The permits for calls as a policy or a rule.
    pub(super) policy_permits: InstancePermits,
    pub(super) controller_permits: InstancePermits,
}

/// Which interfaces a component exports.
#[derive(Clone, Copy, Debug)]
pub struct Roles {
    /// It exports `policy`.
    pub policy: bool,
    /// It exports `controller`.
    pub controller: bool,
    /// It exports `rule`.
    pub rule: bool,
    /// It exports `conversion`.
    pub conversion: bool,
}

/// The error for a plugin that was built for the interface of the first release, which hosts no longer run.
#[derive(Debug, thiserror::Error)]
#[error(
    "it is built for interface version {RETIRED_VERSION}, and this host has only {INTERFACE_VERSION}; \
     rebuild it with the SDK of this release, and load it before upgrading"
)]
pub struct RetiredInterface;

const RETIRED_VERSION: &str = "0.1.0";

impl Sandbox {
    /// Makes a sandbox that compiles to fast code, unless `TRIMTAB_QUICK_COMPILE` is set.
    pub fn new() -> Result<Self> {
        Self::with(std::env::var_os("TRIMTAB_QUICK_COMPILE").map_or(Tier::Optimised, |_| Tier::Quick))
    }

    /// Makes a sandbox that compiles at this tier.
    pub fn with(tier: Tier) -> Result<Self> {
        let (engine, target, instances) = address_space::engine(tier)?;
        let mut linker = Linker::new(&engine);
        bindings::OperatorPlugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        wasi::add_to_linker(&mut linker)?;
        let scheduler = Arc::new(Scheduler::new(Clock::start(&engine)?));
        let instances = [(); 2].map(|()| Shares::new(instances as usize / 2));
        Ok(Self { linker, compiler: Compiler::new(target)?, scheduler, instances, loaded: Mutex::default() })
    }

    /// Compiles a component or finds it in the cache, and checks that it is a plugin for this host.
    pub async fn load(&self, wasm: &[u8]) -> Result<Arc<Component>> {
        check_header(wasm)?;
        let hash = sha256(wasm);
        let entry = self.entry(&hash);
        let mut loaded = entry.lock().await;
        if let Some(component) = loaded.upgrade() {
            return Ok(component);
        }
        let compiled = self.compiler.component(self.linker.engine(), wasm, &hash).await?;
        let (pre, roles) = self.link(&compiled)?;
        let permits =
            |instances: &Arc<Shares>| InstancePermits::new(&hash, Shares::new(CALLS_PER_PLUGIN), instances.clone());
        let [policy_permits, controller_permits] = self.instances.each_ref().map(permits);
        let component = Arc::new(Component {
            digest: format!("sha256:{hash}"),
            roles,
            exports: Exports::find(&pre, roles)?,
            pre,
            scheduler: self.scheduler.clone(),
            policy_permits,
            controller_permits,
        });
        *loaded = Arc::downgrade(&component);
        Ok(component)
    }

    /// Returns the place of the component with this hash, and forgets the components that nobody uses or loads.
    fn entry(&self, hash: &str) -> Arc<tokio::sync::Mutex<Weak<Component>>> {
        let mut loaded = self.loaded.lock();
        loaded.retain(|_, it| Arc::strong_count(it) > 1 || it.try_lock().is_ok_and(|it| it.strong_count() > 0));
        loaded.entry(hash.into()).or_default().clone()
    }

    fn link(&self, compiled: &wasmtime::component::Component) -> Result<(InstancePre<State>, Roles)> {
        let (engine, shape) = (self.linker.engine(), compiled.component_type());
        let imports: Vec<&str> = shape.imports(engine).map(|(name, _)| name).collect();
        let exports: Vec<&str> = shape.exports(engine).map(|(name, _)| name).collect();
        for name in imports.iter().chain(&exports).filter(|name| name.starts_with("trimtab:plugin/")) {
            let version = printable(name.split_once('@').map_or("none", |(_, version)| version), 40);
            ensure!(version != RETIRED_VERSION, RetiredInterface);
            ensure!(
                version == INTERFACE_VERSION,
                "it is built for interface version {version}, and this host has {INTERFACE_VERSION}"
            );
        }
        let has = |interface: &str| exports.contains(&&*format!("trimtab:plugin/{interface}@{INTERFACE_VERSION}"));
        ensure!(has("describe"), "it is not a Trimtab plugin: it does not export trimtab:plugin/describe");
        let [policy, controller, rule] = ["policy", "controller", "rule"].map(has);
        ensure!(policy || controller || rule, "it is not a Trimtab plugin: it exports no rule, policy or controller");
        let roles = Roles { policy, controller, rule, conversion: exports.contains(&CONVERSION_EXPORT) };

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
    /// Returns the names of its imports, and of its exports.
    pub fn interfaces(&self) -> [Vec<String>; 2] {
        let (engine, shape) = (self.pre.engine(), self.pre.component().component_type());
        [
            shape.imports(engine).map(|(name, _)| name.into()).collect(),
            shape.exports(engine).map(|(name, _)| name.into()).collect(),
        ]
    }

    /// Runs one export in a fresh instance, once it has its permits.
    pub(super) async fn call<T>(
        &self,
        permits: &InstancePermits,
        call: Call,
        export: impl AsyncFnOnce(&mut Store<State>, Instance) -> wasmtime::Result<T>,
    ) -> Result<T, Fault> {
        let _permits = permits.take(&*call.imports).await;
        self.scheduler.run(&self.pre, call, export).await
    }
}
