//! The built binary and plugins.

use crate::{Manifests, Value, process::without_proxy};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests are in the repository")
}

/// The path of a built plugin: a standard one, an example or a test guest.
pub fn plugin_file(name: &str) -> String {
    let path = repository().join(format!("target/plugins/{name}.wasm"));
    assert!(path.exists(), "{} is missing; `./dev plugins` builds it", path.display());
    path.display().to_string()
}

/// Compiling an interpreter or a Go program takes every core, and two at once would starve the other tests.
pub fn compiler_turn() -> MutexGuard<'static, ()> {
    static COMPILER: Mutex<()> = Mutex::new(());
    COMPILER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Compiles a large plugin as a host would, since a wait for that host would give up first.
pub fn precompile(file: &Path) {
    // Not the compiler's turn, which may be minutes away, since the plugin is nearly always in the cache.
    static TURN: Mutex<()> = Mutex::new(());
    if file.metadata().is_ok_and(|it| it.len() > 2 << 20) {
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let parent = crate::objects::bundle("any", []).to_string();
        trimtab_with_input(&["plan", "-f", "-", "--plugin", file.to_str().expect("a path")], parent).success();
    }
}

/// `trimtab`, cut off from the user's own cluster.
pub(crate) fn command() -> Command {
    let built = || repository().join("target/debug/trimtab").into();
    command_for(PathBuf::from(std::env::var_os("TRIMTAB_BIN").unwrap_or_else(built)))
}

pub(crate) fn command_for(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    without_proxy(&mut command).env("KUBECONFIG", "/dev/null").env_remove("KUBERNETES_SERVICE_HOST");
    command.env_remove("RUST_LOG").env_remove("RUST_BACKTRACE");
    if std::env::var_os("TRIMTAB_CACHE_DIR").is_none() {
        command.env("TRIMTAB_CACHE_DIR", repository().join("target/compiled-plugins"));
    }
    command
}

/// Runs a `trimtab` command that has no cluster.
pub fn trimtab(args: &[&str]) -> Output {
    trimtab_with_input(args, "")
}

/// Runs a `trimtab` command that has no cluster, with this on its stdin.
pub fn trimtab_with_input(args: &[&str], input: impl AsRef<[u8]>) -> Output {
    Output::of(command().args(args), input.as_ref())
}

/// Runs a bash script in a folder, as a plugin's author would: with `trimtab` on PATH, and stopping at the first failure.
pub fn shell(folder: &Path, script: &str) -> Output {
    let trimtab = command();
    let mut bash = Command::new("bash");
    for (name, value) in trimtab.get_envs() {
        match value {
            Some(value) => bash.env(name, value),
            None => bash.env_remove(name),
        };
    }
    let bin = tempfile::tempdir().expect("make a temporary folder");
    std::os::unix::fs::symlink(trimtab.get_program(), bin.path().join("trimtab")).expect("link the binary");
    bash.env("PATH", format!("{}:{}", bin.path().display(), std::env::var("PATH").unwrap_or_default()));
    // `./dev install` takes this binary, and builds none.
    bash.env("TRIMTAB_BIN", trimtab.get_program());
    // New plugins share their dependencies' builds, and use the crates that building the workspace has fetched.
    bash.env("CARGO_TARGET_DIR", repository().join("target/scaffolds")).env("CARGO_NET_OFFLINE", "true");
    Output::of(bash.current_dir(folder).args(["-euo", "pipefail", "-c", script]), b"")
}

/// What a finished command left.
#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub(crate) fn of(command: &mut Command, input: &[u8]) -> Self {
        // A file, since a pipe would block on a large input while the command blocks on its output.
        let mut stdin = tempfile::tempfile().expect("make a temporary file");
        stdin.write_all(input).and_then(|()| stdin.rewind()).expect("write the input");
        let output = without_proxy(command).stdin(stdin).output().unwrap_or_else(|error| {
            panic!("cannot run {command:?}: {error}. `./dev test` provides the tools and builds the host.")
        });
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// The stdout of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "the command failed:\n{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// The stderr of a command that must have succeeded.
    #[track_caller]
    pub fn messages(self) -> String {
        let messages = self.stderr.clone();
        self.success();
        messages
    }

    /// The objects printed by a command that must have succeeded.
    #[track_caller]
    pub fn objects(self) -> Vec<Value> {
        self.success().objects()
    }

    /// The stderr of a command that must have failed, and not by a crash.
    #[track_caller]
    pub fn failure(self) -> String {
        assert!(matches!(self.code, Some(1..100)), "expected an orderly failure: {self:#?}");
        self.stderr
    }
}
