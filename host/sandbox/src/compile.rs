//! Compiles plugins in a child process, into a cache that only this user can write.
//!
//! Compiling can take hundreds of megabytes that the allocator never gives back, and a hostile file can make it
//! take any amount. A child process can be capped, and its memory goes when it does.

use crate::allowance::Allowance;
use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Resource, Rlimit};
use sha2::{Digest, Sha256};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, SystemTime};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;
use trimtab_core::model::{limits, printable, sha256};
use wasmtime::component::Component;
use wasmtime::{Config, Engine, Strategy};

const UNUSED_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

/// Whether compiling or the compiled code should be fast.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tier {
    /// Fast code, for a host.
    Optimised,
    /// Slower code, for an author's loop. It compiles about ten times as fast.
    Quick,
}

/// What compiled code depends on. Both processes start from this.
#[derive(Clone, Copy)]
pub struct Target {
    /// Which compiler to use.
    pub tier: Tier,
    /// Whether the code checks bounds, for a process that cannot reserve 4 GiB of addresses for each instance.
    pub checks_bounds: bool,
}

impl Target {
    pub(super) fn config(self) -> Config {
        let mut config = Config::new();
        config.strategy(if self.tier == Tier::Quick { Strategy::Winch } else { Strategy::Cranelift });
        config.epoch_interruption(true);
        // Plugins are stripped, so a backtrace would be only numbers.
        config.wasm_backtrace_max_frames(None).generate_address_map(false);
        if self.checks_bounds {
            config.memory_reservation(0).memory_reservation_for_growth(16 << 20).memory_guard_size(64 << 10);
        }
        config
    }
}

/// Runs as the child process: reads wasm from standard input, and writes native code and its hash to standard output.
pub fn compile_stdin(target: Target) -> Result<()> {
    // Processor time, so that a busy machine does not get a good plugin refused.
    cap(Resource::Cpu, limits::COMPILE_TIME.as_secs())?;
    // Only Linux counts mappings against this limit. Elsewhere the time limit stands alone.
    if cfg!(target_os = "linux") {
        cap(Resource::Data, limits::COMPILE_MEMORY as u64)?;
    }
    let mut wasm = Vec::new();
    std::io::stdin().read_to_end(&mut wasm)?;
    compile_into(std::io::stdout(), &target.config(), &wasm)
}

/// Compiles a plugin into a folder for `TRIMTAB_PRECOMPILED_DIR`. The code runs on every processor of this architecture.
pub fn precompile(wasm: &[u8], dir: &Path) -> Result<()> {
    let mut config = Target { tier: Tier::Optimised, checks_bounds: false }.config();
    // With a target named, wasmtime assumes none of this processor's features.
    config.target(&format!("{}-unknown-linux-gnu", std::env::consts::ARCH))?;
    fs::create_dir_all(dir).with_context(|| format!("cannot make {}", dir.display()))?;
    let path = dir.join(format!("{}.cwasm", sha256(wasm)));
    compile_into(fs::File::create(&path).with_context(|| format!("cannot write {}", path.display()))?, &config, wasm)
}

fn compile_into(mut output: impl Write, config: &Config, wasm: &[u8]) -> Result<()> {
    let compiled = Engine::new(config)?.precompile_component(wasm)?;
    output.write_all(&compiled)?;
    output.write_all(&hash_of(&*compiled)?)?;
    Ok(output.flush()?)
}

fn cap(resource: Resource, limit: u64) -> Result<()> {
    let limit = Some(rustix::process::getrlimit(resource).maximum.unwrap_or(u64::MAX).min(limit));
    Ok(rustix::process::setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}

/// Returns a private folder under `TRIMTAB_CACHE_DIR` or the user's cache folder, and makes it if it is missing.
pub fn cache_dir(name: &str) -> Result<PathBuf> {
    let root =
        std::env::var_os("TRIMTAB_CACHE_DIR").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("trimtab")));
    let dir = root.context("there is no cache folder; set TRIMTAB_CACHE_DIR")?.join(name);
    let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(&dir);
    made.with_context(|| format!("cannot make {}; set TRIMTAB_CACHE_DIR to a writable folder", dir.display()))?;
    let advice = "remove it, or set TRIMTAB_CACHE_DIR";
    ensure!(
        is_private(&fs::metadata(&dir)?),
        "others can write to {}, and code is loaded from there; {advice}",
        dir.display()
    );
    Ok(dir)
}

pub struct Compiler {
    dir: PathBuf,
    /// A folder that [`precompile`] has filled, as in the image.
    precompiled: Option<PathBuf>,
    /// This program's path. It is found at start-up, because the path changes meaning when the binary is replaced.
    executable: PathBuf,
    slots: Semaphore,
    allowance: Allowance,
    target: Target,
}

impl Compiler {
    pub fn new(target: Target) -> Result<Self> {
        let (dir, allowance) = (cache_dir("compiled")?, Allowance::here()?);
        remove_unused(&dir);
        Ok(Self {
            dir,
            precompiled: std::env::var_os("TRIMTAB_PRECOMPILED_DIR").map(PathBuf::from),
            executable: std::env::current_exe()?,
            slots: Semaphore::new(allowance.slots),
            allowance,
            target,
        })
    }

    pub async fn component(&self, engine: &Engine, wasm: &[u8], sha256: &str) -> Result<Component> {
        let mut compatibility = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut compatibility);
        let path = self.dir.join(format!("{sha256}-{:016x}.cwasm", compatibility.finish()));
        let precompiled = self.precompiled.as_ref().map(|dir| dir.join(format!("{sha256}.cwasm")));
        // wasmtime refuses a file that was compiled with other settings.
        if let Some(component) = precompiled.iter().chain([&path]).find_map(|path| open(engine, path).ok()) {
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
        command.arg("compile-stdin").args((self.target.tier == Tier::Quick).then_some("--quick"));
        command.args(self.target.checks_bounds.then_some("--check-bounds"));
        command.env_clear().env("RAYON_NUM_THREADS", self.allowance.threads.to_string());
        command.stdin(Stdio::piped()).stdout(output).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn().context("cannot start the compiler")?;
        let mut stdin = child.stdin.take().context("the compiler has no input")?;
        // If the child dies early, its exit status says more than the broken pipe.
        stdin.write_all(wasm).await.ok();
        drop(stdin);
        let (process, memory) = (child.id(), self.allowance.memory / limits::MIB);
        let result = tokio::select! {
            result = child.wait_with_output() => result?,
            () = outgrows(process, self.allowance.memory) => {
                bail!("compiling it takes more than {memory} MiB, which is all that the host's memory limit leaves")
            }
        };
        let message = printable(String::from_utf8_lossy(&result.stderr).trim_start_matches("error: "), 500);
        match result.status.code() {
            Some(0) => Ok(()),
            Some(_) => bail!("it does not compile: {message}"),
            None => {
                let time = limits::COMPILE_TIME;
                bail!("the compiler died; its limits are {memory} MiB and {time:?} of processor time: {message}")
            }
        }
    }
}

/// Loads a compiled file. Damaged native code would crash the host at every start, so each file ends in the hash of the
/// rest.
#[allow(unsafe_code)]
fn open(engine: &Engine, path: &Path) -> Result<Component> {
    let mut file = fs::File::open(path)?;
    let metadata = file.metadata()?;
    let folder = fs::metadata(path.parent().unwrap_or(path))?;
    ensure!(is_private(&metadata) && is_private(&folder), "others can write to {}", path.display());
    let (hash, mut stored) = (hash_of(Read::take(&file, metadata.len().saturating_sub(32)))?, [0; 32]);
    file.read_exact(&mut stored)?;
    ensure!(hash == stored, "{} is damaged", path.display());
    file.set_modified(SystemTime::now()).ok();
    // SAFETY: the file is our own compiler's output in a private folder, and is replaced only by renaming.
    Ok(unsafe { Component::deserialize_file(engine, path) }?)
}

fn hash_of(source: impl Read) -> Result<[u8; 32]> {
    let (mut source, mut hasher) = (BufReader::with_capacity(64 << 10, source), Sha256::new());
    while let piece @ [_, ..] = source.fill_buf()? {
        let length = piece.len();
        hasher.update(piece);
        source.consume(length);
    }
    Ok(hasher.finalize().into())
}

/// Whether only this user and root can write to a file or a folder.
fn is_private(metadata: &fs::Metadata) -> bool {
    [0, rustix::process::geteuid().as_raw()].contains(&metadata.uid()) && metadata.mode() & 0o022 == 0
}

/// Returns once a process has more than this in memory. Only Linux tells.
///
/// This polls, since no rlimit measures what a container is killed for. Linux ignores `RLIMIT_RSS`, and `RLIMIT_DATA`
/// also counts pages that are mapped and never touched, so at a small allowance it would refuse plugins that fit.
async fn outgrows(process: Option<u32>, most: usize) {
    let resident = || {
        let status = fs::read_to_string(format!("/proc/{}/status", process?)).ok()?;
        let kibibytes = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next())?;
        Some(kibibytes.parse::<usize>().ok()? * limits::KIB)
    };
    while resident() <= Some(most) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

fn remove_unused(dir: &Path) {
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
        if age > Some(UNUSED_FOR) {
            fs::remove_file(entry.path()).ok();
        }
    }
}
