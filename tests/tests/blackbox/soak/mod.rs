//! Random edits, deletions, plugin swaps and crashes, after which everything must be in order.
//!
//! A seed fixes the steps. How they interleave with the host's work is left to chance.

mod checks;
mod children;
mod run;

use crate::seeds::seeds;
use run::Run;
use trimtab_tests::*;

/// Seeds that run at once, and share a restart of the API server.
const BATCH: usize = 20;
const STEPS_EACH_SIDE: usize = 15;

#[test]
fn whatever_happens_the_cluster_converges_nothing_foreign_is_touched_and_nothing_leaks() {
    let cluster = Cluster::start(Options::default());
    let seeds: Vec<u64> = seeds(0..4).collect();
    let mut failed = Vec::new();
    for batch in seeds.chunks(BATCH) {
        let runs = in_parallel(batch.to_vec(), |seed| Run::new(&cluster, seed).after_steps(STEPS_EACH_SIDE));
        // One more edit, so that the hosts are at work when the server dies.
        let runs = in_parallel(runs, Run::before_outage);
        cluster.restart_api_server();
        // One that lives through outages may take minutes to see Deployments again, or never end a foreground deletion.
        cluster.restart_controller_manager();
        let passed = in_parallel(runs, |run| run.after_steps(STEPS_EACH_SIDE).check());
        failed.extend(batch.iter().copied().filter(|seed| !passed.contains(seed)));
        eprintln!("seeds {batch:?}: {} passed", passed.len());
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

/// The results of those that did not panic.
fn in_parallel<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().filter_map(|thread| thread.join().ok()).collect()
    })
}
