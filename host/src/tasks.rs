//! What a panic does to the task that it happens in.

use futures::FutureExt;
use std::panic::AssertUnwindSafe;
use tokio::task::JoinHandle;

/// None if the work panics. The panic's own message has gone to standard error.
pub async fn unless_panic<T>(work: impl Future<Output = T>) -> Option<T> {
    AssertUnwindSafe(work).catch_unwind().await.ok()
}

/// Starts a task that the host cannot do without. If it panics the process ends, so that it is restarted, where it
/// would otherwise pass its probes and serve nothing.
pub fn spawn_vital(work: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
    tokio::spawn(async {
        if unless_panic(work).await.is_none() {
            tracing::error!("a task that the host depends on has panicked; exiting");
            std::process::exit(1);
        }
    })
}
