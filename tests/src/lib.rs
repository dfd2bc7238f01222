//! A local Kubernetes control plane, and what black-box tests need to drive Trimtab on it.
//!
//! ```text
//! Cluster ── etcd, kube-apiserver, kube-controller-manager, and a stand-in for the nodes
//!  ├─ Namespace   one a test: kubectl's verbs and waits, on objects named as "deployment/web"
//!  └─ Host        one a test: `trimtab run`, its log, its plugin folder and its requests
//! ```
//!
//! Everything blocks, and panics on failure. A test starts with `let (ns, host) = start();`.

mod api;
mod audit;
mod backup;
mod cli;
mod cluster;
mod etcd;
pub mod guide;
mod host;
mod namespace;
mod node;
pub mod objects;
mod process;
mod proxy;
mod quiet;
mod real_node;
mod registry;
mod server;
mod signer;
mod wait;
mod webhook;

pub use api::{Api, Refusal};
pub use backup::{Backup, Owners, Restore};
pub use cli::{Output, compiler_turn, plugin_file, precompile, repository, shell, trimtab, trimtab_with_input};
pub use cluster::{Account, Cluster, Options};
pub use etcd::Snapshot;
pub use host::{Host, plugin_calls, scrape};
pub use namespace::{Namespace, target_of};
pub use node::loopback_address;
pub use objects::{Manifests, yaml};
pub use process::free_port;
pub use proxy::Proxy;
pub use real_node::RealNode;
pub use registry::Registry;
pub use serde_json::{Value, json};
pub use server::{Authority, Server};
pub use signer::Signer;
pub use trimtab_oracle::{Mark, Request};
pub use wait::{eventually, wait_for_the_next_second};
pub use webhook::Webhook;

use std::sync::LazyLock;

/// Serves the clients, the stand-in and any server that a test starts.
pub static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().expect("start the runtime"));

/// A new namespace on the shared control plane, and a host that serves it and has caught up.
pub fn start() -> (Namespace, Host) {
    let ns = Cluster::shared().namespace();
    let host = Host::new(&ns).started();
    (ns, host)
}

/// As [`start`], with a proxy between the host and the API server.
pub fn start_proxied() -> (Namespace, Host, Proxy) {
    let ns = Cluster::shared().namespace();
    let mut host = Host::new(&ns);
    let proxy = Proxy::before(&mut host);
    (ns, host.started(), proxy)
}
