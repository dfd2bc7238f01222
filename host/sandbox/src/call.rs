//! One call: a fresh store and instance, under its limits.

use crate::clock::{Clock, TICK};
use crate::random::Random;
use crate::wasi::Wasi;
use async_trait::async_trait;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use trimtab_core::model::limits;
use trimtab_core::plugins::contract::Level;
use trimtab_core::plugins::{Call, Fault, Imports, Limits};
use trimtab_core::tasks::{Shares, Slot, Tenant, tenant};
use wasmtime::component::{Instance, InstancePre};
use wasmtime::{ResourceLimiterAsync, Store, UpdateDeadline};

/// How long a call runs before it counts as slow.
const SLOW: Duration = Duration::from_millis(20);

/// Shares the processors among calls. Slow calls take turns on all but one, so they never crowd out the rest.
pub struct Scheduler {
    clock: Clock,
    slow: Arc<Shares>,
    /// Permits for measuring manifests, before it is known how much memory they need.
    measuring_permits: Arc<Shares>,
}

/// The permits that one component's calls in one role need before they get an instance.
pub struct InstancePermits {
    component: String,
    own: Arc<Shares>,
    instances: Arc<Shares>,
}

/// What the host keeps during one call.
pub struct State {
    pub imports: Arc<dyn Imports>,
    pub used: Usage,
    /// The WASI context. It is made on first use, since most plugins need none.
    pub wasi: Option<Box<Wasi>>,
    pub random: Random,
    /// What the plugin said as it panicked.
    pub panic_message: Option<String>,
    limits: Limits,
    turn: Arc<Mutex<Option<Slot>>>,
    pub measuring_permits: Arc<Shares>,
    memory_wait: Arc<MemoryWait>,
}

/// Whether a call waits for memory. That is no fault of the plugin's, however long it takes.
#[derive(Default)]
struct MemoryWait {
    is_awaited: AtomicBool,
    was_awaited: AtomicBool,
}

#[derive(Default)]
pub struct Usage {
    time: Duration,
    /// The memory beyond what the instance started with, which it shares with others.
    memory: usize,
    pub reads: usize,
    pub requests: usize,
    pub log_lines: usize,
}

impl Scheduler {
    pub fn new(clock: Clock) -> Self {
        let spare = std::thread::available_parallelism().map_or(1, |cores| cores.get() - 1).max(1);
        Self { clock, slow: Shares::new(spare), measuring_permits: Shares::new(3) }
    }

    pub async fn run<T>(
        &self,
        pre: &InstancePre<State>,
        Call { limits, imports }: Call,
        export: impl AsyncFnOnce(&mut Store<State>, Instance) -> wasmtime::Result<T>,
    ) -> Result<T, Fault> {
        let memory_wait = Arc::<MemoryWait>::default();
        let _ticking = self.clock.run();
        let state = State {
            random: Random::new(&imports),
            imports,
            limits,
            used: Usage::default(),
            wasi: None,
            panic_message: None,
            turn: Arc::default(),
            measuring_permits: self.measuring_permits.clone(),
            memory_wait: memory_wait.clone(),
        };
        let mut store = Store::new(pre.engine(), state);
        store.limiter_async(|state| state);
        store.set_hostcall_fuel(limits::OUTPUT_BYTES);
        store.set_epoch_deadline(1);
        let slow = self.slow.clone();
        store.epoch_deadline_callback(move |mut store| store.data_mut().tick(&slow));

        // Ticks do not interrupt a plugin that waits for the host.
        let time_limit = limits.timeout + limits::CALL_WAIT;
        let call = async {
            let instance = pre.instantiate_async(&mut store).await?;
            export(&mut store, instance).await
        };
        let result = {
            let mut call = std::pin::pin!(call);
            loop {
                match tokio::time::timeout(time_limit, &mut call).await {
                    Err(_) if memory_wait.was_awaited.swap(false, Relaxed) || memory_wait.is_awaited.load(Relaxed) => {}
                    result => break result,
                }
            }
        };
        let state = store.data_mut();
        state.flush_output();
        result.map_err(|_| Fault::Timeout(time_limit))?.map_err(|error| state.fault(error))
    }
}

impl InstancePermits {
    pub fn new(component: &str, own: Arc<Shares>, instances: Arc<Shares>) -> Self {
        Self { component: component.into(), own, instances }
    }

    /// Waits for one of the component's permits, and then for an instance. Each plugin in each namespace has its own
    /// share of those, so a slow one does not use up its namespace's.
    pub async fn take(&self, imports: &dyn Imports) -> [Slot; 2] {
        let tenant = tenant();
        let own = take(&self.own, &tenant, imports).await;
        [own, take(&self.instances, &[&self.component[..16], &tenant].concat().into(), imports).await]
    }
}

/// Takes a slot. A caller that has to queue gives up its place in its controller's workers first.
async fn take(slots: &Arc<Shares>, tenant: &Tenant, imports: &dyn Imports) -> Slot {
    if let Some(slot) = slots.try_take(tenant) {
        return slot;
    }
    imports.step_aside();
    slots.take(tenant).await
}

impl State {
    /// Counts one tick that found the plugin running, and makes a slow call yield. Only such ticks count as its time,
    /// so a starved or suspended host blames no plugin.
    fn tick(&mut self, slow: &Arc<Shares>) -> wasmtime::Result<UpdateDeadline> {
        self.spend(TICK)?;
        if self.used.time < SLOW {
            return Ok(UpdateDeadline::Continue(1));
        }
        self.imports.step_aside();
        self.end_turn();
        let (slow, turn) = (slow.clone(), self.turn.clone());
        Ok(UpdateDeadline::YieldCustom(
            1,
            Box::pin(async move {
                tokio::task::yield_now().await;
                let slot = slow.take(&tenant()).await;
                *turn.lock() = Some(slot);
            }),
        ))
    }

    pub fn spend(&mut self, time: Duration) -> wasmtime::Result<()> {
        self.used.time = self.used.time.saturating_add(time);
        if self.used.time > self.limits.timeout { Err(Fault::Timeout(self.limits.timeout).into()) } else { Ok(()) }
    }

    /// Lets other slow calls run while this one waits.
    pub fn end_turn(&self) {
        self.turn.lock().take();
    }

    /// Waits until the host can spare this much, on top of what the instance has grown by.
    pub async fn reserve(&mut self, bytes: usize) {
        if !self.imports.has_room(self.used.memory + bytes) {
            self.end_turn();
            self.memory_wait.is_awaited.store(true, Relaxed);
            self.imports.make_room().await;
            self.memory_wait.was_awaited.store(true, Relaxed);
            self.memory_wait.is_awaited.store(false, Relaxed);
        }
    }

    pub fn log(&mut self, level: Level, message: &str, fields: &str) {
        self.used.log_lines += 1;
        if self.used.log_lines <= limits::LOG_LINES {
            self.imports.log(level, message, fields);
        } else if self.used.log_lines == limits::LOG_LINES + 1 {
            let notice = format!("over the log limit of {} lines a call; the rest is dropped", limits::LOG_LINES);
            self.imports.log(Level::Warn, &notice, "{}");
        }
    }

    fn fault(&mut self, error: wasmtime::Error) -> Fault {
        if let Some(fault) = error.downcast_ref::<Fault>() {
            return fault.clone();
        }
        let cause = error.root_cause().to_string();
        // wasmtime has no type for running out of host-call fuel.
        if cause.contains("fuel") {
            return Fault::Output;
        }
        Fault::Trap(self.panic_message.take().unwrap_or_else(|| cause.trim_start_matches("wasm trap: ").into()))
    }
}

/// The pool allows one memory an instance, and caps the tables.
#[async_trait]
impl ResourceLimiterAsync for State {
    async fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        if desired > self.limits.memory {
            return Err(Fault::Memory(self.limits.memory).into());
        }
        if current > 0 {
            self.used.memory += desired - current;
            self.reserve(0).await;
        }
        Ok(true)
    }

    async fn table_growing(&mut self, _: usize, _: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(true)
    }
}
