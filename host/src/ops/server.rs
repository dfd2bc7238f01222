//! `/healthz`, `/readyz` and `/metrics`.

use anyhow::{Context, Result};
use axum::{Router, extract::State, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};
use std::sync::Arc;
use tokio::net::TcpListener;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// What the endpoints report on.
pub trait Observed: Send + Sync {
    /// Whether the plugins are loaded and the parents listed.
    fn is_ready(&self) -> bool;

    /// In the OpenMetrics text format.
    fn metrics(&self) -> Result<String, std::fmt::Error>;
}

/// `:8080` is every IPv4 address.
pub async fn bind(address: &str) -> Result<TcpListener> {
    let full = if address.starts_with(':') { format!("0.0.0.0{address}") } else { address.into() };
    TcpListener::bind(full).await.with_context(|| format!("cannot listen on {address}"))
}

pub async fn listen(address: String, host: Arc<dyn Observed>) -> Result<()> {
    let listener = bind(&address).await?;
    tracing::info!(address = %listener.local_addr()?, "listening");
    let routes =
        Router::new().route("/healthz", get("ok\n")).route("/readyz", get(readiness)).route("/metrics", get(metrics));
    tokio::spawn(axum::serve(listener, routes.with_state(host)).into_future());
    Ok(())
}

/// A standby is ready too, or a rolling update could never replace the leader.
async fn readiness(State(host): State<Arc<dyn Observed>>) -> (StatusCode, &'static str) {
    if host.is_ready() {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "plugins or caches are still loading\n")
    }
}

async fn metrics(State(host): State<Arc<dyn Observed>>) -> impl axum::response::IntoResponse {
    host.metrics().map(|text| ([(CONTENT_TYPE, OPEN_METRICS)], text)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}
