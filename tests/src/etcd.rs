//! The control plane's etcd, and its snapshots.

use crate::cluster::write_kubeconfig;
use crate::process::{Process, Workspace, free_port};
use crate::{Api, Output, Value, eventually, json};
use base64::prelude::*;
use std::path::PathBuf;
use std::process::Command;

/// Everything that a control plane stored at one moment.
pub struct Snapshot(PathBuf);

pub(crate) struct Etcd {
    pub url: String,
    peer_url: String,
    data: PathBuf,
    /// Its JSON gateway, since one etcdctl for each write would be slow.
    gateway: Api,
    process: Option<Process>,
}

impl Etcd {
    /// Starts it, and does not wait.
    pub fn start(workspace: &Workspace) -> Self {
        let [url, peer_url] = [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
        let config = workspace.folder.join("etcd.kubeconfig");
        write_kubeconfig(&config, json!({"server": url}), json!({}));
        let data = workspace.folder.join("etcd");
        let mut etcd = Self { url, peer_url, data, gateway: Api::new(&config), process: None };
        etcd.spawn(workspace);
        etcd
    }

    pub fn assert_running(&mut self) {
        self.process.iter_mut().for_each(Process::assert_running);
    }

    pub fn snapshot(&self, file: PathBuf) -> Snapshot {
        Output::of(Command::new("etcdctl").args(["--endpoints", &self.url, "snapshot", "save"]).arg(&file), b"")
            .success();
        Snapshot(file)
    }

    /// With `bump`, does what `--bump-revision` and `--mark-compacted` do in later versions of etcd.
    pub fn restore(&mut self, workspace: &Workspace, snapshot: &Snapshot, bump: bool) {
        let old_revision = self.write();
        self.process = None;
        std::fs::remove_dir_all(&self.data).expect("remove etcd's data");
        let mut restore = Command::new("etcdctl");
        Output::of(restore.args(["snapshot", "restore"]).arg(&snapshot.0).args(self.member_flags()), b"").success();
        self.spawn(workspace);
        eventually("etcd to answer", || {
            self.assert_running();
            self.call("range", json!({"key": scratch_key()}))
        });
        if bump {
            let revision = std::iter::repeat_with(|| self.write()).find(|revision| *revision > old_revision);
            self.call("compaction", json!({"revision": revision})).expect("compact etcd");
        }
    }

    /// Stores an object as JSON, which the API server reads for any kind.
    pub fn put(&self, key: &str, object: &Value) {
        let [key, value] = [key, &object.to_string()].map(|text| BASE64_STANDARD.encode(text));
        self.call("put", json!({"key": key, "value": value})).expect("write to etcd");
    }

    fn spawn(&mut self, workspace: &Workspace) {
        let mut command = Command::new("etcd");
        command.args(self.member_flags()).args([
            format!("--listen-client-urls={}", self.url),
            format!("--advertise-client-urls={}", self.url),
            format!("--listen-peer-urls={}", self.peer_url),
            "--unsafe-no-fsync".into(),
        ]);
        self.process = Some(workspace.spawn(&mut command, &workspace.folder.join("etcd.log")));
    }

    fn member_flags(&self) -> [String; 3] {
        [
            format!("--data-dir={}", self.data.display()),
            format!("--initial-advertise-peer-urls={}", self.peer_url),
            format!("--initial-cluster=default={}", self.peer_url),
        ]
    }

    /// Makes a new revision, and returns it.
    fn write(&self) -> u64 {
        let answer = self.call("put", json!({"key": scratch_key()})).expect("write to etcd");
        answer["header"]["revision"].as_str().and_then(|revision| revision.parse().ok()).expect("a revision")
    }

    fn call(&self, method: &str, request: Value) -> Result<Value, String> {
        self.gateway.send("POST", &format!("/v3/kv/{method}"), &request).map_err(|refusal| refusal.message)
    }
}

/// Outside the API server's keys.
fn scratch_key() -> String {
    BASE64_STANDARD.encode("/scratch")
}
