//! Child processes that cannot outlive this one.

use rustix::process::{Pid, Signal, kill_process};
use std::collections::BTreeSet;
use std::fs::File;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;

/// The pipe closes however the parent ends, even by `kill -9`, where no destructor runs.
const JANITOR: &str = r#"read -r _; kill -s KILL -- "-$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }"#;

/// A temporary folder and a process group, both removed when this is dropped or the process ends.
pub(crate) struct Workspace {
    pub folder: PathBuf,
    /// Leads the group and stays alive, so that the group's id cannot pass to a stranger.
    leader: Child,
    janitor: Child,
}

impl Workspace {
    pub fn new() -> Self {
        let folder = private_folder();
        // Each has a group of its own, out of reach of the terminal's Ctrl-C.
        let detach = |command: &mut Command| {
            command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            command.spawn().expect("start the janitor")
        };
        let leader = detach(Command::new("tail").args(["-f", "/dev/null"]));
        let janitor =
            detach(Command::new("sh").args(["-c", JANITOR, "janitor", &leader.id().to_string()]).arg(&folder));
        Self { folder, leader, janitor }
    }

    /// Starts a member of the group, which appends its output to `log`.
    pub fn spawn(&self, command: &mut Command, log: &Path) -> Process {
        let output = File::options().create(true).append(true).open(log).expect("open the log");
        command.stdin(Stdio::null()).stdout(output.try_clone().expect("share the log")).stderr(output);
        let name = command.get_program().display().to_string();
        match without_proxy(command).process_group(Pid::from_child(&self.leader).as_raw_pid()).spawn() {
            Ok(child) => Process { name, child, log: log.into() },
            Err(error) => panic!("cannot start {name}: {error}. `./dev test` provides the tools and builds the host."),
        }
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // Waiting closes the janitor's pipe first.
        let _ = self.janitor.wait();
        let _ = self.leader.wait();
    }
}

/// A running program, killed when dropped.
pub(crate) struct Process {
    name: String,
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&mut self, signal: Signal) {
        self.assert_running();
        kill_process(Pid::from_child(&self.child), signal).expect("send the signal");
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("ask for the exit status")
    }

    pub fn assert_running(&mut self) {
        if let Some(status) = self.exit_status() {
            panic!("{} ended ({status}):\n{}", self.name, tail(&self.log, 20));
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Everything here is on loopback, which a proxy could not reach.
pub(crate) fn without_proxy(command: &mut Command) -> &mut Command {
    ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"].iter().fold(command, Command::env_remove)
}

/// The last lines of a log, each cut to a readable length.
pub(crate) fn tail(log: &Path, count: usize) -> String {
    let text = String::from_utf8_lossy(&std::fs::read(log).unwrap_or_default()).into_owned();
    let lines: Vec<String> = text.lines().map(|line| line.chars().take(600).collect()).collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}

/// A loopback port that nothing listens on, and that this process has not handed out before.
pub fn free_port() -> u16 {
    // Below the ephemeral range, so that no outgoing connection takes it before its server starts or while it restarts.
    const PORTS: std::ops::Range<u16> = 15000..32000;
    static TAKEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let is_free = |port: &u16| TAKEN.lock().unwrap().insert(*port) && TcpListener::bind(("127.0.0.1", *port)).is_ok();
    (0..100).map(|_| rand::random_range(PORTS)).find(is_free).expect("find a free port")
}

/// It holds the administrator's token, so other users may not read it.
fn private_folder() -> PathBuf {
    let owner_only = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("trimtab-").permissions(owner_only).tempdir();
    folder.expect("make a temporary folder").keep()
}
