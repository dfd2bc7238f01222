//! What running in production needs: leader election, probes and metrics.

pub mod leader;
pub mod metrics;
pub mod server;
