//! WASI 0.2 with nothing granted, so that components from standard toolchains load as they are.

use crate::call::State;
use crate::random::Random;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use trimtab_core::model::limits;
use trimtab_core::plugins::Imports;
use trimtab_core::plugins::contract::Level;
use wasmtime::component::{Linker, Resource, ResourceTable};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock::Host;
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtx, WasiCtxView, WasiView};

const OUTPUT_BYTES: usize = limits::LOG_LINES * limits::LOG_LINE_BYTES;
const RESOURCES: usize = 10_000;
pub const PROGRAM: &str = "plugin";
/// Where the monotonic clock starts. Go takes 0 for a broken one.
pub const FIRST_INSTANT: u64 = 1;

pub struct Wasi {
    ctx: WasiCtx,
    table: ResourceTable,
    stdout: MemoryOutputPipe,
    stderr: MemoryOutputPipe,
    slept: Slept,
}

pub fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    linker.allow_shadowing(true);
    let mut clock = linker.instance("wasi:clocks/monotonic-clock@0.2.12")?;
    clock.func_wrap("subscribe-duration", |store, (nanoseconds,)| sleep(store, nanoseconds))?;
    clock.func_wrap("subscribe-instant", |mut store: StoreContextMut<State>, (until,): (u64,)| {
        let now = store.data_mut().wasi().slept.now();
        sleep(store, until.saturating_sub(now))
    })?;
    linker.allow_shadowing(false);
    Ok(())
}

/// Ends a sleep at once, and counts it against the time limit. Nothing changes while a plugin sleeps.
fn sleep(mut store: StoreContextMut<State>, nanoseconds: u64) -> Result<(Resource<DynPollable>,)> {
    let state = store.data_mut();
    state.spend(Duration::from_nanos(nanoseconds))?;
    state.wasi().slept.0.fetch_add(nanoseconds, Ordering::Relaxed);
    Ok((state.clocks().subscribe_duration(0)?,))
}

impl State {
    fn wasi(&mut self) -> &mut Wasi {
        let wasi = self.wasi.take().unwrap_or_else(|| Box::new(self.new_wasi()));
        self.wasi.insert(wasi)
    }

    fn new_wasi(&self) -> Wasi {
        let (stdout, stderr) = (MemoryOutputPipe::new(OUTPUT_BYTES), MemoryOutputPipe::new(OUTPUT_BYTES));
        let slept = Slept::default();
        let mut ctx = WasiCtx::builder();
        // Some runtimes and libraries fail without a name for the program.
        ctx.arg(PROGRAM).stdout(stdout.clone()).stderr(stderr.clone());
        ctx.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        ctx.wall_clock(WallClock(self.imports.clone())).monotonic_clock(slept.clone());
        ctx.secure_random(Random::new(&self.imports)).insecure_random(Random::new(&self.imports));
        ctx.max_random_size(limits::RANDOM_BYTES as u64);
        let mut table = ResourceTable::new();
        table.set_max_capacity(RESOURCES);
        Wasi { ctx: ctx.build(), table, stdout, stderr, slept }
    }

    /// Sends what the plugin printed to its log. The end of standard error is kept, to explain a trap.
    pub fn flush_output(&mut self) {
        let Some(wasi) = self.wasi.take() else { return };
        let (stdout, stderr) = (wasi.stdout.contents(), wasi.stderr.contents());
        let (stdout, stderr) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
        stdout.lines().for_each(|line| self.log(Level::Info, line, "{}"));
        stderr.lines().for_each(|line| self.log(Level::Warn, line, "{}"));
        if self.panic_message.is_none() && !stderr.trim().is_empty() {
            let tail = stderr.ceil_char_boundary(stderr.len().saturating_sub(limits::MESSAGE_BYTES / 2));
            // Go names the cause first, and then prints every stack.
            let cause = stderr.lines().find(|line| line.starts_with("fatal error: "));
            self.panic_message = Some(cause.unwrap_or(&stderr[tail..]).trim().into());
        }
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let Wasi { ctx, table, .. } = self.wasi();
        WasiCtxView { ctx, table }
    }
}

/// The time of the call. It is asked for only when the plugin asks, since such a call cannot be remembered.
struct WallClock(Arc<dyn Imports>);

impl HostWallClock for WallClock {
    fn resolution(&self) -> Duration {
        Duration::from_millis(1)
    }

    fn now(&self) -> Duration {
        self.0.now().as_duration().unsigned_abs()
    }
}

/// A monotonic clock that only sleeping moves.
#[derive(Clone, Default)]
struct Slept(Arc<AtomicU64>);

impl HostMonotonicClock for Slept {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        FIRST_INSTANT + self.0.load(Ordering::Relaxed)
    }
}
