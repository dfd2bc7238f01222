//! The same Bundles under the baseline and under Trimtab, each on a fresh control plane.

use crate::probe;
use crate::table::{ROUNDS, Table, median};
use crate::work::{self, Changes};
use std::collections::HashSet;
use std::io::{BufRead, Read};
use std::time::Instant;
use trimtab_tests::{objects::*, *};

const REPAIRS: usize = 51;

/// A controller that has reconciled its Bundles and come to rest.
struct Run {
    host: Host,
    ns: Namespace,
    seconds: f64,
    cpu: f64,
    resident: f64,
    /// The part of `resident` that is not pages of files.
    anonymous: f64,
    writes_per_parent: f64,
    gets: f64,
}

impl Run {
    fn new(is_baseline: bool, parents: usize) -> Self {
        Self::with(is_baseline, parents, |_| {})
    }

    fn with(is_baseline: bool, parents: usize, set_up: impl Fn(&Host)) -> Self {
        let ns = work::fresh_namespace();
        work::create_all(&ns, parents, work::parent);
        let mut host = Host::new(&ns).cluster_wide();
        set_up(&host);
        host.program = is_baseline.then(|| std::env::current_exe().expect("this program").with_file_name("baseline"));
        let (mut changes, mut waiting) = (
            Changes::of(&ns, "apis/trimtab.dev/v1alpha1", "bundles"),
            HashSet::<String>::from_iter((0..parents).map(work::name)),
        );

        let (mark, start) = (ns.cluster.mark(), Instant::now());
        host.spawn();
        // Both write a parent's status only after its children.
        let end = changes.until(|parent| {
            if parent["status"]["observedGeneration"] == parent["metadata"]["generation"] {
                waiting.remove(parent["metadata"]["name"].as_str().expect("a name"));
            }
            waiting.is_empty()
        });
        let (seconds, cpu) = ((end - start).as_secs_f64(), probe::cpu(&host));
        drop(changes);
        probe::wait_for_rest(&host);
        let (resident, anonymous) = (probe::resident(&host), host.memory("RssAnon"));
        let requests = host.requests_since(mark);
        for kind in ["configmaps", "services", "deployments"] {
            let created = requests.iter().filter(|request| request.resource == kind && request.code == Some(201));
            assert_eq!(created.count(), parents, "{kind}");
        }
        let writes_per_parent = requests.iter().filter(|request| request.is_write()).count() as f64 / parents as f64;
        let gets = requests.iter().filter(|request| request.verb == "get").count() as f64;
        eprintln!(
            "    {}: {seconds:.1} s, {cpu:.2} s CPU, {resident:.1} MB",
            if is_baseline { "baseline" } else { "trimtab" }
        );
        Self { host, ns, seconds, cpu, resident, anonymous, writes_per_parent, gets }
    }

    fn writes_during(&self, action: impl FnOnce()) -> f64 {
        let mark = self.ns.cluster.mark();
        action();
        probe::wait_for_rest(&self.host);
        self.host.requests_since(mark).iter().filter(|request| request.is_write()).count() as f64
    }

    /// Writes for each, and the median milliseconds from sending an edit to seeing it undone.
    fn repair(&self) -> (f64, f64) {
        let mut delays = Vec::new();
        let writes = self.writes_during(|| delays = work::repairs(&self.ns, REPAIRS, |count| count < REPAIRS));
        (writes / REPAIRS as f64, median(delays))
    }

    /// Its writes, and its CPU seconds.
    fn restart(&self) -> (f64, f64) {
        let writes = self.writes_during(|| {
            self.host.kill();
            self.host.spawn();
        });
        (writes, probe::cpu(&self.host))
    }

    /// Seconds until a Bundle that is edited as the caches become ready has its child changed. It is last in the backlog.
    fn live_edit_during_restart(&self, parents: usize) -> f64 {
        let mut changes = Changes::of(&self.ns, "api/v1", "configmaps");
        self.host.kill();
        let mut log = self.host.follow_log();
        self.host.spawn();
        eventually("the caches", || {
            let mut lines = log.by_ref().lines().map_while(Result::ok);
            lines.any(|line| line.contains("caches are ready")).then_some(()).ok_or("they are loading".into())
        });
        let start = Instant::now();
        self.ns.apply(work::parent(parents - 1).with("/spec/resources/0/data/key", "live"));
        (changes.until(|child| child["data"]["key"] == "live") - start).as_secs_f64()
    }
}

/// Trimtab's CPU seconds for 1,000 parents.
pub fn cpu_with(set_up: impl Fn(&Host)) -> f64 {
    Run::with(false, 1_000, set_up).cpu
}

pub fn compare(table: &mut Table) {
    let mut rounds: [Vec<[f64; 10]>; 2] = Default::default();
    for _ in 0..ROUNDS {
        for (is_baseline, figures) in [true, false].into_iter().zip(&mut rounds) {
            let run = Run::new(is_baseline, 1_000);
            let (repair_writes, repair_delay) = run.repair();
            let (restart_writes, restart_cpu) = run.restart();
            figures.push([
                run.writes_per_parent,
                run.gets,
                run.seconds,
                run.cpu,
                run.resident,
                repair_writes,
                repair_delay,
                restart_writes,
                restart_cpu,
                run.anonymous,
            ]);
        }
    }
    let pairs =
        |figure: usize| rounds[0].iter().zip(&rounds[1]).map(move |(theirs, ours)| [theirs[figure], ours[figure]]);
    let [theirs, ours] = rounds
        .each_ref()
        .map(|rounds| std::array::from_fn::<_, 10, _>(|figure| median(rounds.iter().map(|round| round[figure]))));
    table.absolute("Writes per parent", Some(theirs[0]), ours[0], 5.0);
    table.absolute("GETs", Some(theirs[1]), ours[1], 0.0);
    table.by_rounds("Time for 1,000 parents, s", pairs(2), 1.45);
    table.by_rounds("CPU for that, s", pairs(3), 0.9);
    table.by_rounds("Resident memory afterwards, MB", pairs(4), 0.8);
    table.reported("The part of it that is not pages of files, MB", theirs[9], ours[9]);
    table.absolute("Writes to repair one child", Some(theirs[5]), ours[5], 1.0);
    table.reported("Delay of that repair, ms", theirs[6], ours[6]);
    table.absolute("Writes after a restart", Some(theirs[7]), ours[7], 0.0);
    table.by_rounds("CPU of that restart, s", pairs(8), 1.25);
    table.at_1000 = Some([ours[3], ours[4]]);
}

pub fn large(table: &mut Table) {
    const PARENTS: usize = 10_000;
    let [small, resident] = table.at_1000.unwrap_or_else(|| {
        let run = Run::new(false, 1_000);
        [run.cpu, run.resident]
    });
    let theirs = Run::new(true, PARENTS).resident;
    let run = Run::new(false, PARENTS);
    table.reported("Resident memory at 10,000 parents, MB", theirs, run.resident);
    let each = (run.resident - resident) * 1e3 / (PARENTS - 1_000) as f64;
    table.absolute("Memory for each further parent, KB", None, each, 8.0);
    table.relative("CPU for 10,000 parents against 1,000, s", small, run.cpu, 12.0);
    table.absolute(
        "A live edit during a restart with 10,000 parents, s",
        None,
        run.live_edit_during_restart(PARENTS),
        1.0,
    );
}
