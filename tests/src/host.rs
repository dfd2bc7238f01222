//! One `trimtab run`.

use crate::cluster::HOSTS_NAMESPACE;
use crate::process::{Process, tail};
use crate::{Account, Namespace, Value, cli, eventually, plugin_file};
use rustix::process::Signal;
use std::fs::File;
use std::io::{BufReader, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Mutex;

/// A host with an account, a plugin folder and a log of its own. A failing test prints the end of that log.
pub struct Host {
    /// Who it runs as: by default an account of its own that may do anything.
    pub account: Account,
    /// Its flags, apart from `--plugins` and `--log-format`: by default `--namespace NAME`.
    pub args: Vec<String>,
    /// Its environment, beyond that of the test.
    pub env: Vec<(String, String)>,
    /// Its plugin folder.
    pub plugins: PathBuf,
    /// Runs in place of `trimtab`.
    pub program: Option<PathBuf>,
    log: PathBuf,
    process: Mutex<Option<Process>>,
    pub(crate) ns: Namespace,
}

impl Host {
    /// A host for this namespace, not yet started.
    pub fn new(ns: &Namespace) -> Self {
        let name = ns.cluster.unique_name("host");
        let folder = ns.cluster.workspace.folder.join(&name);
        std::fs::create_dir_all(folder.join("plugins")).expect("make the plugin folder");
        Self {
            account: ns.cluster.account(HOSTS_NAMESPACE, &name),
            args: vec!["--namespace".into(), ns.name.clone()],
            env: Vec::new(),
            plugins: folder.join("plugins"),
            program: None,
            log: folder.join("log"),
            process: Mutex::default(),
            ns: ns.clone(),
        }
    }

    /// Adds flags.
    pub fn with_args(mut self, args: &[&str]) -> Self {
        self.args.extend(args.iter().map(ToString::to_string));
        self
    }

    /// Serves admission on a free port.
    pub fn with_admission(self) -> Self {
        let address = format!("127.0.0.1:{}", crate::free_port());
        self.with_args(&["--admission-listen", &address, "--admission-url", &format!("https://{address}")])
    }

    /// Serves probes and metrics on a free port, whose address it returns.
    pub fn listening(self) -> (Self, String) {
        let address = format!("127.0.0.1:{}", crate::free_port());
        (self.with_args(&["--listen", &address]), address)
    }

    /// Serves every namespace, which needs a private control plane.
    pub fn cluster_wide(mut self) -> Self {
        self.args.drain(..2);
        self
    }

    /// Puts a built plugin into the folder.
    pub fn with_plugin(self, name: &str) -> Self {
        self.put_plugin(name);
        self
    }

    pub fn started(self) -> Self {
        self.start();
        self
    }

    /// Starts it, and waits until it has caught up.
    pub fn start(&self) {
        self.until_idle(|| self.spawn());
    }

    /// Starts it, and does not wait.
    pub fn spawn(&self) {
        assert!(!self.is_started(), "the host is already running");
        let mut command = self.program.as_ref().map_or_else(cli::command, cli::command_for);
        command.args(["run", "--log-format", "json", "--plugins"]).arg(&self.plugins).args(&self.args);
        command.env("KUBECONFIG", &self.account.kubeconfig).envs(self.env.iter().cloned());
        *self.process.lock().unwrap() = Some(self.ns.cluster.workspace.spawn(&mut command, &self.log));
    }

    /// Sends SIGTERM, and waits for it to end.
    pub fn stop(&self) -> ExitStatus {
        self.signal(Signal::TERM);
        let mut process = self.process.lock().unwrap().take().expect("the host is running");
        eventually("the host to stop", || process.exit_status().ok_or("it still runs".into()))
    }

    /// As `kill -9`.
    pub fn kill(&self) {
        self.process.lock().unwrap().take().expect("the host is running").assert_running();
    }

    /// Stops it cleanly, starts it, and waits until it has caught up.
    pub fn restart(&self) {
        let status = self.stop();
        assert!(status.success(), "the host did not stop cleanly: {status}");
        self.start();
    }

    pub fn signal(&self, signal: Signal) {
        self.process.lock().unwrap().as_mut().expect("the host is running").signal(signal);
    }

    pub fn pid(&self) -> u32 {
        self.process.lock().unwrap().as_ref().expect("the host is running").id()
    }

    /// A figure from Linux's `/proc`, in MB: `VmRSS` is its resident memory, mapped files included, and `VmHWM` the peak.
    pub fn memory(&self, figure: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).expect("read /proc");
        let kibibytes = status.lines().find_map(|line| line.strip_prefix(figure)?.split_whitespace().nth(1));
        kibibytes.and_then(|text| text.parse::<f64>().ok()).expect(figure) * 1024.0 / 1e6
    }

    /// Puts a built plugin into the folder. A running host has loaded it and caught up on return.
    pub fn put_plugin(&self, name: &str) {
        self.put_plugin_as(name, name);
    }

    /// As [`Self::put_plugin`], under another identity.
    pub fn put_plugin_as(&self, name: &str, identity: &str) {
        cli::precompile(plugin_file(name).as_ref());
        let component = std::fs::read(plugin_file(name)).expect("read the plugin");
        self.until_idle(|| self.put_file(&format!("{identity}.wasm"), component));
    }

    /// Puts `NAME.yaml` into the folder. A running host has loaded it and caught up on return.
    pub fn put_settings(&self, name: &str, settings: &Value) {
        self.until_idle(|| self.put_file(&format!("{name}.yaml"), settings.to_string()));
    }

    pub fn remove_settings(&self, name: &str) {
        self.until_idle(|| std::fs::remove_file(self.plugins.join(format!("{name}.yaml"))).expect(name));
    }

    /// Takes a plugin out of the folder. A running host has unloaded it and caught up on return.
    pub fn remove_plugin(&self, identity: &str) {
        self.until_idle(|| std::fs::remove_file(self.plugins.join(format!("{identity}.wasm"))).expect(identity));
    }

    /// Puts any file into the plugin folder in one step, and does not wait.
    pub fn put_file(&self, name: &str, content: impl AsRef<[u8]>) {
        let staged = self.plugins.with_file_name(name);
        std::fs::write(&staged, content).and_then(|()| std::fs::rename(&staged, self.plugins.join(name))).expect(name);
    }

    /// Makes a change to the plugins, and waits until a running host says that it has caught up with it.
    pub fn until_idle(&self, change: impl FnOnce()) {
        let count = || self.log_entries().iter().filter(|entry| entry["message"] == "idle").count();
        let before = count();
        change();
        if self.is_started() {
            self.wait("the host to be idle", || (count() > before).then_some(()));
        }
    }

    /// Its log from now on, for one that is too long to read again and again.
    pub fn follow_log(&self) -> BufReader<File> {
        let mut file = File::open(&self.log).expect("open the log");
        file.seek(SeekFrom::End(0)).expect("seek in the log");
        BufReader::new(file)
    }

    /// Everything that it has logged, across restarts.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// The log's lines as objects, each with `level`, `message` and its other fields at the top.
    pub fn log_entries(&self) -> Vec<Value> {
        self.log().lines().filter_map(log_entry).collect()
    }

    /// Waits for a line that contains all these parts, and returns it as [`Self::log_entries`] does.
    #[track_caller]
    pub fn wait_log(&self, parts: &[&str]) -> Value {
        let matches = |line: &&str| parts.iter().all(|part| line.contains(part));
        self.wait(&format!("a log line with {parts:?}"), || self.log().lines().filter(matches).find_map(log_entry))
    }

    fn is_started(&self) -> bool {
        self.process.lock().unwrap().is_some()
    }

    /// Fails at once if the host has crashed.
    #[track_caller]
    fn wait<T>(&self, what: &str, check: impl Fn() -> Option<T>) -> T {
        eventually(what, || {
            self.process.lock().unwrap().iter_mut().for_each(Process::assert_running);
            check().ok_or("the log below".into())
        })
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the end of the log of the host in {} ---\n{}", self.ns.name, tail(&self.log, 40));
        }
    }
}

/// The metrics of a host that listens at this address, after the response's head.
pub fn scrape(address: &str) -> String {
    let mut connection = std::net::TcpStream::connect(address).expect("connect to the host");
    connection.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").expect("ask for the metrics");
    std::io::read_to_string(connection).expect("read the metrics")
}

fn log_entry(line: &str) -> Option<Value> {
    let mut entry: serde_json::Map<String, Value> = serde_json::from_str(line).ok()?;
    if let Some(Value::Object(fields)) = entry.remove("fields") {
        entry.extend(fields);
    }
    Some(entry.into())
}

/// How many calls a host that listens at this address has made, to the plugins whose names start like this.
pub fn plugin_calls(address: &str, prefix: &str) -> usize {
    let (metrics, start) = (scrape(address), format!("trimtab_plugin_calls_total{{plugin=\"{prefix}"));
    let counts = metrics.lines().filter_map(|line| line.strip_prefix(&start)?.rsplit(' ').next());
    counts.map(|count| count.parse::<usize>().expect("a count")).sum()
}
