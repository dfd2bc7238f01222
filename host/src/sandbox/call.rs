//! One call: a fresh store and instance, under its limits.

use super::clock::{Clock, TICK};
use super::{Call, Fault, Imports, Limits, contract::Level, wasi::Wasi};
use crate::model::limits;
use parking_lot::Mutex;
use rand::rngs::StdRng;
use std::{sync::Arc, time::Duration};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use wasmtime::component::{Instance, InstancePre};
use wasmtime::{ResourceLimiter, Store, UpdateDeadline};

/// A call that has run this long moves to the slow lane.
const SLOW: Duration = Duration::from_millis(20);

/// Shares the processors among calls. Slow calls take turns on all but one, so they never crowd out the rest.
pub struct Lanes {
    clock: Clock,
    instances: Semaphore,
    slow: Arc<Semaphore>,
}

pub struct State {
    pub imports: Arc<dyn Imports>,
    pub used: Usage,
    /// Made on first use, since most plugins need neither.
    pub wasi: Option<Box<Wasi>>,
    pub random: Option<StdRng>,
    /// What the plugin said as it panicked.
    pub last_words: Option<String>,
    limits: Limits,
    turn: Arc<Mutex<Option<OwnedSemaphorePermit>>>,
}

#[derive(Default)]
pub struct Usage {
    time: Duration,
    pub reads: usize,
    pub requests: usize,
    pub log_lines: usize,
}

impl Lanes {
    pub fn new(clock: Clock, instances: usize) -> Self {
        let spare = std::thread::available_parallelism().map_or(1, |cores| cores.get() - 1).max(1);
        Self { clock, instances: Semaphore::new(instances), slow: Arc::new(Semaphore::new(spare)) }
    }

    pub async fn run<T>(
        &self,
        pre: &InstancePre<State>,
        Call { limits, imports }: Call,
        export: impl AsyncFnOnce(&mut Store<State>, Instance) -> wasmtime::Result<T>,
    ) -> Result<T, Fault> {
        let _slot = acquire(&self.instances, &*imports).await;
        let _ticking = self.clock.run();
        let state = State {
            imports,
            limits,
            used: Usage::default(),
            wasi: None,
            random: None,
            last_words: None,
            turn: Arc::default(),
        };
        let mut store = Store::new(pre.engine(), state);
        store.limiter(|state| state);
        store.set_hostcall_fuel(limits::OUTPUT_BYTES);
        store.set_epoch_deadline(1);
        let slow = self.slow.clone();
        store.epoch_deadline_callback(move |mut store| store.data_mut().tick(&slow));

        // Ticks do not interrupt a plugin that waits for the host.
        let patience = limits.timeout + limits::CALL_WAIT;
        let result = tokio::time::timeout(patience, async {
            let instance = pre.instantiate_async(&mut store).await?;
            export(&mut store, instance).await
        })
        .await;
        let state = store.data_mut();
        state.flush_output();
        result.map_err(|_| Fault::Timeout(patience))?.map_err(|error| state.fault(error))
    }
}

/// A caller that has to queue gives up its place in its controller's workers first.
pub async fn acquire<'a>(slots: &'a Semaphore, imports: &dyn Imports) -> Option<SemaphorePermit<'a>> {
    if let Ok(slot) = slots.try_acquire() {
        return Some(slot);
    }
    imports.step_aside();
    slots.acquire().await.ok()
}

impl State {
    /// Time is counted in the ticks that found the plugin running, so a starved or suspended host blames no plugin.
    fn tick(&mut self, slow: &Arc<Semaphore>) -> wasmtime::Result<UpdateDeadline> {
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
                let permit = slow.acquire_owned().await.ok();
                *turn.lock() = permit;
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
        Fault::Trap(self.last_words.take().unwrap_or_else(|| cause.trim_start_matches("wasm trap: ").into()))
    }
}

/// The pool allows one memory an instance, and caps the tables.
impl ResourceLimiter for State {
    fn memory_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        if desired > self.limits.memory { Err(Fault::Memory(self.limits.memory).into()) } else { Ok(true) }
    }

    fn table_growing(&mut self, _: usize, _: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(true)
    }
}
