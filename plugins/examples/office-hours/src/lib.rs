//! An example controller for objects that someone else installed: it scales labelled Deployments to zero outside office
//! hours, and back to their earlier count.
//!
//! That count is the memo. The host stores it in the same write as the replicas, so no crash can part the two.
//! A HorizontalPodAutoscaler needs no care: it rests while its target is at zero, and resumes afterwards.

mod schedule;

use schedule::Schedule;
use trimtab_sdk::*;

struct OfficeHours;

impl Controller for OfficeHours {
    fn describe(manifest: Manifest) -> Manifest {
        manifest
            .attaches_to("apps/v1", "Deployment", "examples.trimtab.dev/office-hours=true")
            .access(Access::to("apps", "Deployment", &[Verb::Patch]))
            .config_schema(Schedule::schema())
    }

    fn reconcile(deployment: &Value, cx: &Context) -> Result<Plan> {
        let schedule = Schedule::new(&cx.config());
        let plan = Plan::new().recheck_after(schedule.until_next_change(cx.now()));
        let replicas = deployment.int("/spec/replicas").unwrap_or(1);
        let earlier: Option<i64> = cx.memo().and_then(|memo| memo.parse().ok());
        let scale_to = |count: i64| json!({"spec": {"replicas": count}});
        // A plan without a memo clears it.
        Ok(match (schedule.is_open(cx.now()), earlier) {
            (true, Some(earlier)) if replicas == 0 => plan.with_own_fields(scale_to(earlier)),
            (true, _) => plan,
            (false, None) if replicas == 0 => plan,
            (false, _) => plan.with_own_fields(scale_to(0)).with_memo(earlier.unwrap_or(replicas).to_string()),
        })
    }
}

plugin!(controller: OfficeHours);
