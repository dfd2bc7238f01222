//! `plugins/examples/cron`.

use super::{assert_passes_its_cases, file_of, start_with};
use trimtab_tests::{objects::*, *};

const REPORT: &str = "cron/report";
const EVERY_SECOND: &str = "* * * * * *";
const IMAGE: &str = "/spec/job/template/spec/containers/0/image";

#[test]
fn it_passes_its_cases() {
    assert_passes_its_cases("cron");
}

#[test]
fn jobs_run_on_schedule_and_a_bounded_history_stays_as_it_was_failures_included() {
    let (ns, host, sample) = start_with("cron");
    let cron = sample.with("/spec/schedule", EVERY_SECOND).with("/spec/historyLimit", 2).with(IMAGE, "failing:1");
    let mark = host.mark();
    ns.apply(cron.clone());
    eventually("a Job to be pruned", || {
        host.requests_since(mark).iter().any(|it| it.verb == "delete").then_some(()).ok_or("no delete".into())
    });
    ns.deploy(cron.clone().with("/spec/suspend", true));
    ns.wait_field(REPORT, "/status/active", 0);
    let history = ns.names("jobs");
    assert_eq!(history.len(), 2);

    ns.deploy(cron.with("/spec/suspend", true).with(IMAGE, "app:2"));
    host.assert_quiet_across_restart();
    assert_eq!(ns.names("jobs"), history);
    assert!(ns.list("jobs").iter().all(|job| job.to_string().contains("failing:1")));
}

#[test]
fn a_running_job_holds_the_next_back_or_is_replaced_by_it() {
    let (ns, host, sample) = start_with("cron");
    let cron = sample.with("/spec/schedule", EVERY_SECOND).with(IMAGE, "unready:1");
    ns.apply(cron.clone());
    ns.wait_field(REPORT, "/status/active", 1);
    (0..2).for_each(|_| wait_for_the_next_second());
    host.settle();
    let [first] = ns.names("jobs").try_into().unwrap();

    ns.apply(cron.clone().with("/spec/concurrencyPolicy", "Replace"));
    ns.wait_gone(&format!("job/{first}"));
    assert!(ns.names("jobs").len() <= 1);
    ns.apply(cron.with("/spec/concurrencyPolicy", "Allow"));
    ns.wait_until(REPORT, "to have several Jobs", |it| it["status"]["active"].as_u64() > Some(1));
}

#[test]
fn its_types_are_the_schema_and_its_rule_the_defaulting_and_validation() {
    let ns = Cluster::start(Options { controllers: false, ..Options::default() }).namespace();
    let host = Host::new(&ns).with_plugin("cron").with_admission();
    host.put_settings("cron", &json!({"admission": {"failurePolicy": "Fail"}}));
    host.start();
    ns.list("crons");
    let sample = file_of("cron", "sample.yaml");
    let refusal = |pointer, value: Value| ns.try_apply(sample.clone().with(pointer, value)).err().map(|it| it.message);
    eventually("the rule to take effect", || refusal("/spec/timeZone", "Mars/Olympus".into()).ok_or("none".into()));
    ns.send("DELETE", REPORT, &Value::Null).ok();
    for (pointer, value, cause) in [
        ("/spec/schedule", json!("0 0 30 2 *"), "never comes"),
        ("/spec/schedule", json!("61 * * * *"), "spec.schedule"),
        ("/spec/concurrencyPolicy", json!("Sometimes"), "Unsupported value"),
        ("/spec/job/backoffLimit", json!("many"), "backoffLimit"),
    ] {
        let said = refusal(pointer, value).expect(cause);
        assert!(said.contains(cause), "{said}");
    }
    let stored = ns.deploy(sample.clone().with("/metadata/name", "fresh"));
    assert_eq!(stored["spec"], sample["spec"].clone().with("/historyLimit", 3));
}
