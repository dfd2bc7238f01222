//! Who decides how many replicas a workload has.

use crate::{Change, Context, Json, Query, Result, Value};

const REPLICAS: &str = "/spec/replicas";
const MEMO: &str = "replicas=";

impl Change {
    /// Whether a HorizontalPodAutoscaler, anyone's, targets this object. The plugin must ask to read that kind.
    pub fn is_autoscaled(&self, cx: &Context) -> Result<bool> {
        Ok(self.autoscaler(cx)?.is_some())
    }

    /// The HorizontalPodAutoscaler that targets this object, if any does. The plugin must ask to read that kind.
    pub fn autoscaler(&self, cx: &Context) -> Result<Option<Value>> {
        let query = Query::new("autoscaling/v2", "HorizontalPodAutoscaler")
            .within(self.desired.namespace().unwrap_or_default())
            .with_field("/spec/scaleTargetRef/name", self.desired.name());
        let targets_it = |target: &Value| {
            let is_elsewhere = group(target).zip(group(&self.desired)).is_some_and(|(its, ours)| its != ours);
            target.kind() == self.desired.kind() && !is_elsewhere
        };
        Ok(cx.list(&query)?.into_iter().find(|autoscaler| targets_it(autoscaler.at("/spec/scaleTargetRef"))))
    }
}

fn group(object: &Value) -> Option<&str> {
    Some(object.text("/apiVersion").split_once('/')?.0)
}

/// Takes the parent's count when it sets one and no autoscaler targets the workload, and the live count otherwise,
/// unless [`Choice::Replicas`](super::Choice::Replicas) says something else. The count outlives a [`recreate`](super::recreate).
pub fn keep_scaled_replicas(mut change: Change, cx: &Context) -> Result<Change> {
    let present = if change.live.is_some() {
        change.live_at(REPLICAS).as_i64()
    } else {
        // The memo has to last until the new object exists.
        change.memo = cx.memo();
        change.memo.as_deref().and_then(|memo| memo.strip_prefix(MEMO)?.parse().ok())
    };
    let Some(present) = present.filter(|present| change.desired.at(REPLICAS) != present) else { return Ok(change) };
    // Leaving the count out of an apply would reset it to 1, so the live one is sent.
    if !change.desired.has(REPLICAS) {
        return Ok(change.setting(REPLICAS, present));
    }
    Ok(match cx.config().text("/replicas") {
        "always" => change,
        "at-creation" => change.setting(REPLICAS, present),
        _ if change.is_autoscaled(cx)? => {
            change.setting(REPLICAS, present).because("Autoscaled", "an autoscaler decides the replicas")
        }
        _ => change,
    })
}

/// What carries the live count across a recreate.
pub(super) fn memo(change: &Change) -> Option<String> {
    change.live_at(REPLICAS).as_i64().map(|count| format!("{MEMO}{count}"))
}
