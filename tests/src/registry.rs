//! An OCI registry on loopback.

use crate::process::{Process, free_port};
use crate::{Cluster, Output, Value, cli, eventually, json, plugin_file};
use base64::prelude::*;
use std::path::PathBuf;
use std::process::Command;

const LOGIN: &str = "tester:open-sesame";
/// That login as an htpasswd line.
const HTPASSWD: &str = "tester:$2b$04$OarKerJpHMM/IvhZJ7M2U.jncz9818SATKU1bjkjaoVwt0eSBZgB2\n";

/// A real registry, which ends when this is dropped.
pub struct Registry {
    address: String,
    folder: PathBuf,
    /// The PEM certificate of a private one's authority.
    pub ca: Option<String>,
    _process: Process,
}

impl Registry {
    /// Speaks plain HTTP on loopback, and asks for no login.
    pub fn open(cluster: &Cluster) -> Self {
        Self::start(cluster, "127.0.0.1", |address, _| {
            let mut command = Command::new("crane");
            command.args(["registry", "serve", "--address", address]);
            command
        })
    }

    /// Speaks TLS under a private authority, and asks for a login. It needs `docker-registry` and `openssl`.
    pub fn private(cluster: &Cluster) -> Self {
        Self::start(cluster, cluster.address(), |address, folder| {
            const NEW: &str = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
            const AUTHORITY: &str = "-subj /CN=authority -keyout ca.key -out ca.crt";
            let server = format!(
                "-subj /CN=registry -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key \
                 -addext subjectAltName=IP:{} -addext basicConstraints=CA:FALSE",
                cluster.address()
            );
            for subject in [AUTHORITY, &server] {
                let args = NEW.split(' ').chain(subject.split(' '));
                Output::of(Command::new("openssl").current_dir(folder).args(args), b"").success();
            }
            let config = json!({
                "version": "0.1",
                "storage": {"inmemory": {}},
                "auth": {"htpasswd": {"realm": "tests", "path": "htpasswd"}},
                "http": {"addr": address, "tls": {"certificate": "tls.crt", "key": "tls.key"}},
            });
            let write = |name, text: String| std::fs::write(folder.join(name), text).expect(name);
            write("htpasswd", HTPASSWD.into());
            write("registry.yaml", config.to_string());
            write("config.json", docker_config(address, LOGIN).to_string());
            let mut command = Command::new("docker-registry");
            command.current_dir(folder).args(["serve", "registry.yaml"]);
            command
        })
    }

    fn start(cluster: &Cluster, host: &str, command: impl FnOnce(&str, &std::path::Path) -> Command) -> Self {
        let address = format!("{host}:{}", free_port());
        let folder = cluster.workspace.folder.join(cluster.unique_name("registry"));
        std::fs::create_dir(&folder).expect("make the registry's folder");
        let mut process = cluster.workspace.spawn(&mut command(&address, &folder), &folder.join("log"));
        eventually("the registry to listen", || {
            process.assert_running();
            std::net::TcpStream::connect(&address).map_err(|error| error.to_string())
        });
        Self { address, ca: std::fs::read_to_string(folder.join("ca.crt")).ok(), folder, _process: process }
    }

    /// The full reference for `NAME:TAG`.
    pub fn reference(&self, name: &str) -> String {
        format!("{}/{name}", self.address)
    }

    /// Runs `trimtab plugin push` on a built plugin, and returns the reference by digest.
    #[track_caller]
    pub fn push(&self, plugin: &str, name: &str) -> String {
        let mut command = cli::command();
        command.env("DOCKER_CONFIG", &self.folder).args([
            "plugin",
            "push",
            &plugin_file(plugin),
            &self.reference(name),
        ]);
        if self.ca.is_some() {
            command.arg("--ca").arg(self.folder.join("ca.crt"));
        }
        Output::of(&mut command, b"").success().trim().into()
    }

    /// An open registry's manifest, as another client reads it.
    #[track_caller]
    pub fn manifest(&self, reference: &str) -> Value {
        serde_json::from_str(&self.crane(&["manifest", reference])).expect("a manifest")
    }

    #[track_caller]
    pub fn crane(&self, args: &[&str]) -> String {
        Output::of(Command::new("crane").env("DOCKER_CONFIG", &self.folder).args(args), b"").success().trim().into()
    }

    /// A pull Secret with the right login, or with another `USER:PASSWORD`.
    pub fn pull_secret(&self, name: &str, other_login: Option<&str>) -> Value {
        let config = docker_config(&self.address, other_login.unwrap_or(LOGIN)).to_string();
        json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": name},
            "type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": config},
        })
    }
}

fn docker_config(address: &str, login: &str) -> Value {
    json!({"auths": {address: {"auth": BASE64_STANDARD.encode(login)}}})
}
