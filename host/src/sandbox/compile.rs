//! Compiles plugins in a child process, into a cache that only this user can write.
//!
//! Compiling can take hundreds of megabytes that the allocator never gives back, and a hostile file can make it
//! take any amount. A child process can be capped, and its memory goes when it does.

use crate::model::{limits, printable};
use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Resource, Rlimit};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, process::Stdio};
use tokio::{io::AsyncWriteExt, process::Command, sync::Semaphore};
use wasmtime::{Config, Engine, Strategy, component::Component};

const UNUSED_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tier {
    /// For a host.
    Optimised,
    /// For an author's loop. It compiles about ten times as fast, to slower code.
    Quick,
}

/// The settings that compiled code depends on. Both processes start from these.
pub fn config(tier: Tier) -> Config {
    let mut config = Config::new();
    config.strategy(if tier == Tier::Quick { Strategy::Winch } else { Strategy::Cranelift });
    config.epoch_interruption(true);
    // Plugins are stripped, so a backtrace would be only numbers.
    config.wasm_backtrace_max_frames(None).generate_address_map(false);
    config
}

/// The child process: wasm on standard input, native code on standard output.
pub fn compile_stdin(tier: Tier) -> Result<()> {
    // Processor time, so that a busy machine does not get a good plugin refused.
    cap(Resource::Cpu, limits::COMPILE_TIME.as_secs())?;
    // Only Linux counts mappings against this limit. Elsewhere the time limit stands alone.
    if cfg!(target_os = "linux") {
        cap(Resource::Data, limits::COMPILE_MEMORY as u64)?;
    }
    let mut wasm = Vec::new();
    std::io::stdin().read_to_end(&mut wasm)?;
    let compiled = Engine::new(&config(tier))?.precompile_component(&wasm)?;
    Ok(std::io::stdout().write_all(&compiled)?)
}

fn cap(resource: Resource, limit: u64) -> Result<()> {
    let limit = Some(rustix::process::getrlimit(resource).maximum.unwrap_or(u64::MAX).min(limit));
    Ok(rustix::process::setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}

/// A private folder under `TRIMTAB_CACHE_DIR`, or under the user's cache folder.
pub fn cache_dir(name: &str) -> Result<PathBuf> {
    let root =
        std::env::var_os("TRIMTAB_CACHE_DIR").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("trimtab")));
    let dir = root.context("there is no cache folder; set TRIMTAB_CACHE_DIR")?.join(name);
    let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(&dir);
    made.with_context(|| format!("cannot make {}; set TRIMTAB_CACHE_DIR to a writable folder", dir.display()))?;
    let metadata = fs::metadata(&dir)?;
    let is_private = metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o002 == 0;
    ensure!(is_private, "others can write to {}, and code is loaded from there; set TRIMTAB_CACHE_DIR", dir.display());
    Ok(dir)
}

pub struct Compiler {
    dir: PathBuf,
    /// Found at start-up, because the path changes meaning when the binary is replaced.
    executable: PathBuf,
    slots: Semaphore,
    tier: Tier,
}

impl Compiler {
    pub fn new(tier: Tier) -> Result<Self> {
        let dir = cache_dir("compiled")?;
        remove_unused(&dir);
        Ok(Self { dir, executable: std::env::current_exe()?, slots: Semaphore::new(2), tier })
    }

    pub async fn component(&self, engine: &Engine, wasm: &[u8], sha256: &str) -> Result<Component> {
        let mut compatibility = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut compatibility);
        let path = self.dir.join(format!("{sha256}-{:016x}.cwasm", compatibility.finish()));
        if let Ok(component) = open(engine, &path) {
            return Ok(component);
        }
        let _slot = self.slots.acquire().await?;
        let output = tempfile::NamedTempFile::new_in(&self.dir)?;
        self.compile(wasm, output.reopen()?).await?;
        output.as_file().sync_all()?;
        output.persist(&path)?;
        open(engine, &path)
    }

    async fn compile(&self, wasm: &[u8], output: fs::File) -> Result<()> {
        let mut command = Command::new(&self.executable);
        command.arg("compile-stdin").args((self.tier == Tier::Quick).then_some("--quick"));
        command.env_clear().stdin(Stdio::piped()).stdout(output).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn().context("cannot start the compiler")?;
        let mut stdin = child.stdin.take().context("the compiler has no input")?;
        // If the child dies early, its exit status says more than the broken pipe.
        stdin.write_all(wasm).await.ok();
        drop(stdin);
        let result = child.wait_with_output().await?;
        let message = printable(String::from_utf8_lossy(&result.stderr).trim_start_matches("error: "), 500);
        match result.status.code() {
            Some(0) => Ok(()),
            Some(_) => bail!("it does not compile: {message}"),
            None => {
                let (memory, time) = (limits::COMPILE_MEMORY / limits::MIB, limits::COMPILE_TIME);
                bail!("the compiler died; its limits are {memory} MiB and {time:?} of processor time: {message}")
            }
        }
    }
}

#[allow(unsafe_code)]
fn open(engine: &Engine, path: &Path) -> Result<Component> {
    let file = fs::File::open(path)?;
    file.set_modified(SystemTime::now()).ok();
    // SAFETY: the file is our own compiler's output in a private folder, and is replaced only by renaming.
    Ok(unsafe { Component::deserialize_file(engine, path) }?)
}

fn remove_unused(dir: &Path) {
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
        if age > Some(UNUSED_FOR) {
            fs::remove_file(entry.path()).ok();
        }
    }
}
