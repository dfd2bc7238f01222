//! `trimtab run`.

use super::Format;
use crate::cluster::{Api, Cache, Writer};
use crate::engine::Host;
use crate::plugins::{Lineup, bundled, folder::Folder};
use crate::sandbox::Sandbox;
use anyhow::Result;
use std::io::IsTerminal;
use std::{path::PathBuf, sync::Arc};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::info;
use tracing_subscriber::EnvFilter;

/// Run the host, on the cluster that kubectl would use or the one that it is in
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trimtab run --plugins ./plugins --namespace shop\n\nRUST_LOG sets the log level.")]
pub struct Args {
    /// A folder of NAME.wasm and NAME.yaml files, followed while the host runs
    #[arg(long, value_name = "DIR")]
    plugins: Option<PathBuf>,
    /// Serve only the parents in this namespace; may be repeated [default: all]
    #[arg(long = "namespace", value_name = "NS", value_parser = super::namespace)]
    namespaces: Vec<String>,
    #[arg(long, value_enum, default_value_t)]
    log_format: Format,
}

pub async fn run(mut args: Args) -> Result<()> {
    start_logging(args.log_format);
    let stop = stop_on_signal()?;
    args.namespaces.sort();
    args.namespaces.dedup();
    if let Some(host) = stop.run_until_cancelled(start(args, stop.clone())).await {
        host?.run().await;
    }
    info!("stopped");
    Ok(())
}

async fn start(args: Args, stop: CancellationToken) -> Result<Arc<Host>> {
    let api = Api::connect().await?;
    info!(version = env!("CARGO_PKG_VERSION"), namespaces = args.namespaces.join(","), "starting");
    let sandbox = Arc::new(Sandbox::new()?);
    let standard = bundled::load(&sandbox).await?;
    let (publish, lineup) = tokio::sync::watch::channel(Arc::new(Lineup::new(standard.clone())));
    if let Some(dir) = &args.plugins {
        let folder = Folder::open(dir, sandbox, &standard).await?;
        let publish =
            move |seats| drop(publish.send_replace(Arc::new(Lineup::new([standard.clone(), seats].concat()))));
        publish(folder.seats());
        tokio::spawn(folder.watch(publish));
    }
    Ok(Host::new(Cache::new(api.clone(), args.namespaces), Writer::new(api, || true), lineup, stop))
}

fn start_logging(format: Format) {
    // kube logs each failed connection as an error, and the host reports those itself.
    let filter =
        EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn,trimtab=info,kube_client=off"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr);
    match format {
        Format::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        Format::Json => logs.json().flatten_event(true).init(),
    }
}

fn stop_on_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move { signals.recv().await.map(|()| stop.cancel()) });
    }
    Ok(stop)
}
