//! A Job runs once.

use super::*;

fn short_lived(image: &str) -> Value {
    bundle("app", job("once", image).with("/spec/ttlSecondsAfterFinished", 0))
}

#[test]
fn a_job_that_its_ttl_removed_runs_again_only_when_it_changes() {
    let (ns, host) = start();
    for image in ["app:1", "app:2"] {
        let mark = host.mark();
        ns.deploy(short_lived(image));
        ns.wait_gone("job/once");
        host.assert_quiet_across_restart();
        ns.wait_ready(APP);
        assert_eq!(host.writes_to("jobs", mark).iter().filter(|write| write.code == Some(201)).count(), 1);
    }
}

#[test]
fn a_failed_job_stalls_its_parent_also_after_its_ttl_removed_it() {
    let (ns, host) = start();
    ns.apply(short_lived("failing:1"));
    ns.wait_condition(APP, "Stalled", "True", "its TTL has removed it");
    host.assert_quiet_across_restart();
    assert_eq!(ns.find("job/once"), None);
}

#[test]
fn a_job_that_finishes_while_the_host_is_down_is_not_run_again() {
    let (ns, host) = start();
    ns.apply(short_lived("unready:1"));
    ns.wait_field("job/once", "/status/active", 1);
    let mark = host.mark();
    host.kill();
    ns.release_pods();
    ns.wait_field("job/once", "/status/succeeded", 1);
    host.start();
    ns.wait_gone("job/once");
    ns.wait_ready(APP);
    assert!(host.writes_to("jobs", mark).iter().all(|write| write.code != Some(201)));
}

#[test]
fn a_job_without_a_ttl_runs_again_when_it_is_deleted_even_from_an_exported_manifest() {
    let (ns, _host) = start();
    let exported = job("once", "app:1")
        .with("/spec/selector/matchLabels/batch.kubernetes.io~1controller-uid", "earlier")
        .with("/spec/template/metadata/labels/batch.kubernetes.io~1controller-uid", "earlier");
    ns.deploy(bundle("app", exported));
    let first = ns.uid("job/once");
    ns.delete("job/once");
    ns.wait_until("job/once", "to be another", |job| job["metadata"]["uid"] != first);
}

#[test]
fn an_indexed_job_is_resized_in_place_only_together_with_its_parallelism() {
    let (ns, _host) = start();
    let parent = |completions: u32, parallelism: u32| {
        let indexed = job("once", "unready:1").with("/spec/completionMode", "Indexed");
        bundle("app", indexed.with("/spec/completions", completions).with("/spec/parallelism", parallelism))
    };
    ns.apply(parent(2, 1));
    let uid = ns.wait_exists("job/once")["metadata"]["uid"].take();
    ns.apply(parent(3, 3));
    ns.wait_field("job/once", "/spec/completions", 3);
    let said = ns.deploy_stalled(parent(4, 3));
    assert!(said.starts_with("RecreateRefused") && said.contains("spec.completions"), "{said}");
    assert_eq!(ns.uid("job/once"), uid);
}
