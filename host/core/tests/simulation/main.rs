//! The real engine against a cluster in memory, on a paused clock, with every choice drawn from a seed.
//!
//! ```text
//! run ── people's steps ──▶ world: the API server and the garbage collector ──▶ the oracle judges each delete
//!                             ▲
//!        connection: late watches, slow requests, lost answers
//!                             │
//!        host: the engine, its election, and the loading of Plugins ──▶ plugins, as plain values
//! ```
//!
//! `TRIMTAB_SEEDS=17..18` runs one seed again, and a failure prints all that happened in it.

mod checks;
mod connection;
mod host;
mod parent;
mod plugins;
mod remembered;
mod run;
mod world;

use run::Run;
use serde_json::json;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How many steps and deletes of each sort there were.
type Counts = BTreeMap<&'static str, usize>;

fn on_paused_clock<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(work)
}

/// Runs one seed, and returns the run with its result.
fn simulate(seed: u64) -> (Run, Result<(), String>) {
    on_paused_clock(async {
        let mut run = Run::new(seed);
        let result = run.take_steps().await;
        (run, result)
    })
}

#[test]
fn whatever_happens_no_guard_is_skipped_every_delete_is_justified_and_the_cluster_converges() {
    let seeds = trimtab_oracle::seeds(0..600);
    let next = AtomicU64::new(seeds.start);
    let work = || {
        let mine = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|seed| *seed < seeds.end);
        Vec::from_iter(
            mine.map(|seed| (seed, simulate(seed))).map(|(seed, (run, result))| (seed, (run.counts, result))),
        )
    };
    let results = std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().unwrap().get();
        let threads = Vec::from_iter((0..cores).map(|_| scope.spawn(work)));
        BTreeMap::from_iter(threads.into_iter().flat_map(|thread| thread.join().unwrap()))
    });
    let mut totals = Counts::new();
    for (what, count) in results.values().flat_map(|(counts, _)| counts) {
        *totals.entry(what).or_default() += count;
    }
    eprintln!("seeds {seeds:?}: {totals:#?}");
    let failed = Vec::from_iter(results.iter().filter_map(|(seed, (_, result))| Some((*seed, result.as_ref().err()?))));
    if let Some((first, _)) = failed.first() {
        eprintln!("{}", simulate(*first).0.world.history());
        failed.iter().take(100).for_each(|(seed, error)| eprintln!("seed {seed}: {error}"));
        panic!("{} seeds failed", failed.len());
    }
}

#[test]
fn the_seeds_that_have_found_rare_races_pass() {
    for seed in [7887, 31576, 47592, 47623, 54735, 55353, 55898, 57408, 60322, 61313, 86848, 95633, 96192] {
        assert_eq!(simulate(seed).1, Ok(()), "seed {seed}");
    }
}

#[test]
fn a_seed_always_takes_the_same_course() {
    let history = |seed| simulate(seed).0.world.history();
    (0..5).for_each(|seed| assert_eq!(history(seed), history(seed)));
}

#[test]
fn a_reconcile_that_panics_is_reported_and_retried() {
    on_paused_clock(async {
        let mut run = Run::new(0);
        run.settle().await;
        let (parent, mark) = (run.state.parents[0].reference(), run.world.mark());
        let dropped = run.state.parents[0].children.pop_first().unwrap().0;
        run.write_parent(0);
        run.world.edit(&parent, json!({"spec": {"panics": true}}));
        run.settle().await;
        let ready = run.world.find(&parent).unwrap().status()["conditions"][0].take();
        assert_eq!((&ready["status"], &ready["reason"]), (&json!("False"), &json!("InternalError")));
        assert!(run.world.panics.load(Ordering::Relaxed) >= 3);
        let writes_to_children = |run: &Run| {
            let log = run.world.requests().into_iter().filter(|it| it.at >= mark && it.resource == "ConfigMap");
            Vec::from_iter(log.map(|it| it.to_string()))
        };
        assert_eq!(writes_to_children(&run), [""; 0]);

        run.world.edit(&parent, json!({"spec": {"panics": null}}));
        run.settle().await;
        assert_eq!(writes_to_children(&run), [format!("delete ConfigMap/{dropped}")]);
    });
}
