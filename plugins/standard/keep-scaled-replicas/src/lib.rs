//! A rule that keeps an autoscaler's count, whoever writes the workload.

use trimtab_sdk::*;

const REPLICAS: &str = "/spec/replicas";

struct KeepScaledReplicas;

impl Rule for KeepScaledReplicas {
    fn describe(manifest: Manifest) -> Manifest {
        let usual = json!([{"group": "apps", "kind": "Deployment"}, {"group": "apps", "kind": "StatefulSet"}]);
        let kinds = manifest.config().get("kinds").cloned().unwrap_or(usual);
        let schema =
            json!({"type": "object", "properties": {"kinds": rules::kinds_schema()}, "additionalProperties": false});
        rules::rule_for_kinds(manifest, &kinds).config_schema(schema).reads("autoscaling", "HorizontalPodAutoscaler")
    }

    fn adjust(change: Change, cx: &Context) -> Result<Verdict> {
        let (wanted, present) = (change.desired.int(REPLICAS), change.live_at(REPLICAS).as_i64());
        // Zero is how a person stops a workload, and an autoscaler leaves it stopped.
        if present.is_none() || wanted == present || wanted == Some(0) {
            return Ok(Verdict::pass());
        }
        match change.autoscaler(cx)? {
            Some(autoscaler) if present != Some(0) || scales_to_zero(&autoscaler) => {
                let why = format!("the autoscaler {} decides the replicas", autoscaler.name());
                change.keeping(REPLICAS).because("Autoscaled", why).pass()
            }
            _ => Ok(Verdict::pass()),
        }
    }
}

/// KEDA scales to zero and back beside the autoscaler that it makes.
fn scales_to_zero(autoscaler: &Value) -> bool {
    autoscaler.int("/spec/minReplicas") == Some(0) || autoscaler.label("scaledobject.keda.sh/name").is_some()
}

plugin!(rule: KeepScaledReplicas);

#[cfg(test)]
mod tests {
    use super::*;
    use trimtab_sdk::testing::Fake;

    fn web(replicas: i64) -> Value {
        let metadata = json!({"namespace": "shop", "name": "web"});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"replicas": replicas}})
    }

    #[test]
    fn the_live_count_stays_only_where_an_autoscaler_would_go_on_from_it() {
        // The autoscaler's target and least count, the wanted and the live count, and whether the live one stays.
        for (api_version, least, wanted, live, stays) in [
            ("apps/v1", 1, 2, 6, true),
            ("example.com/v1", 1, 2, 6, false),
            ("apps/v1", 1, 0, 6, false),
            ("apps/v1", 1, 2, 0, false),
            ("apps/v1", 0, 2, 0, true),
        ] {
            let target = json!({"apiVersion": api_version, "kind": "Deployment", "name": "web"});
            let autoscaler = json!({
                "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"namespace": "shop"},
                "spec": {"scaleTargetRef": target, "minReplicas": least},
            });
            let verdict =
                Fake::new().with_object(autoscaler).review::<KeepScaledReplicas>(web(wanted), Some(web(live)));
            let expected = if stays { Ruling::Amend(web(live)) } else { Ruling::Pass };
            assert_eq!(verdict.unwrap().ruling, expected, "{api_version} {least} {wanted} {live}");
        }
    }
}
