//! Who decides how many replicas a workload has.

use super::managers;
use crate::{Change, Context, Json, Manifest, Query, Result, Value};

const REPLICAS: &str = "/spec/replicas";
const MEMO: &str = "replicas=";

impl Change {
    /// Whether a HorizontalPodAutoscaler, anyone's, targets this object. The plugin must ask to read that kind.
    pub fn is_autoscaled(&self, cx: &Context) -> Result<bool> {
        Ok(self.autoscaler(cx)?.is_some())
    }

    /// The HorizontalPodAutoscaler that targets this object, if any does. The plugin must ask to read that kind.
    pub fn autoscaler(&self, cx: &Context) -> Result<Option<Value>> {
        self.targeted_by(Query::new("autoscaling/v2", "HorizontalPodAutoscaler"), cx)
    }

    fn targeted_by(&self, kind: Query, cx: &Context) -> Result<Option<Value>> {
        let query = kind
            .within(self.desired.namespace().unwrap_or_default())
            .with_field("/spec/scaleTargetRef/name", self.desired.name());
        let targets_it = |target: &Value| {
            let is_elsewhere = group(target).zip(group(&self.desired)).is_some_and(|(its, ours)| its != ours);
            // KEDA lets the kind default.
            target["kind"].as_str().unwrap_or("Deployment") == self.desired.kind() && !is_elsewhere
        };
        Ok(cx.list(&query)?.into_iter().find(|autoscaler| targets_it(autoscaler.at("/spec/scaleTargetRef"))))
    }
}

/// What decides a workload's count in the parent's place.
enum Scaler {
    /// It takes a count of zero for an order to leave the workload stopped.
    AboveZero { least: i64 },
    /// It goes to zero and back by itself.
    FromZero,
}

impl Scaler {
    fn of(change: &Change, cx: &Context) -> Result<Option<Self>> {
        Ok(match change.autoscaler(cx)? {
            Some(hpa) if hpa.label("scaledobject.keda.sh/name").is_some() => Some(Self::FromZero),
            Some(hpa) => match hpa.int("/spec/minReplicas").unwrap_or(1) {
                0 => Some(Self::FromZero),
                least => Some(Self::AboveZero { least }),
            },
            // A paused ScaledObject has no autoscaler, and still holds the count.
            None => unless_denied(change.targeted_by(Query::new("keda.sh/v1alpha1", "ScaledObject"), cx))?
                .map(|_| Self::FromZero),
        })
    }
}

/// An operator's grants may be older than the plugin's wish for this read.
fn unless_denied<T>(read: Result<Option<T>>) -> Result<Option<T>> {
    read.or_else(|error| if error.reason.code == "ReadDenied" { Ok(None) } else { Err(error) })
}

fn group(object: &Value) -> Option<&str> {
    Some(object.text("/apiVersion").split_once('/')?.0)
}

/// Asks for what [`keep_scaled_replicas`] and [`keep_autoscaled_count`] need.
pub fn reads_autoscalers(manifest: Manifest) -> Manifest {
    manifest.reads("autoscaling", "HorizontalPodAutoscaler").reads("keda.sh", "ScaledObject")
}

/// Takes the parent's count when it sets one and no autoscaler targets the workload, and the live count otherwise,
/// unless [`Choice::Replicas`](super::Choice::Replicas) says something else. The parent's zero stops the workload for as
/// long as it says so. The count outlives a [`recreate`](super::recreate).
pub fn keep_scaled_replicas(mut change: Change, cx: &Context) -> Result<Change> {
    let present = if change.live.is_some() {
        change.live_at(REPLICAS).as_i64()
    } else {
        // The memo has to last until the new object exists.
        change.memo = cx.memo();
        change.memo.as_deref().and_then(|memo| memo.strip_prefix(MEMO)?.parse().ok())
    };
    let Some(present) = present.filter(|present| change.desired.at(REPLICAS) != present) else { return Ok(change) };
    let is_given = change.desired.has(REPLICAS);
    let scaler = match cx.config().text("/replicas") {
        "always" if is_given => return Ok(change),
        // Leaving the count out of an apply would reset it to 1, so the live one is sent.
        "at-creation" => return Ok(change.setting(REPLICAS, present)),
        _ if is_given => Scaler::of(&change, cx)?,
        _ if present == 0 => unless_denied(Scaler::of(&change, cx))?,
        _ => None,
    };
    Ok(match scaler {
        Some(scaler) => yield_to(scaler, change, cx, REPLICAS, present),
        None if is_given => change,
        None => change.setting(REPLICAS, present),
    })
}

/// For a kind that may be a workload: keeps the live count if an autoscaler targets the object.
pub fn keep_autoscaled_count(change: Change, cx: &Context) -> Result<Change> {
    let path = scaled_path(&cx.managed_fields()).unwrap_or(REPLICAS.into());
    let present = change.live_at(&path).as_i64().filter(|present| change.desired.at(&path) != present);
    let Some(present) = present else { return Ok(change) };
    Ok(match unless_denied(Scaler::of(&change, cx))? {
        Some(scaler) => yield_to(scaler, change, cx, &path, present),
        None => change,
    })
}

/// A CRD may have its count anywhere. It is the one field of whoever has written the scale subresource.
fn scaled_path(entries: &Value) -> Option<String> {
    let mut node = entries.items("").iter().find(|entry| entry["subresource"] == "scale")?.at("/fieldsV1");
    let mut path = String::new();
    while let Some((member, below)) = node.as_object()?.iter().next_back() {
        path = [&path, "/", member.strip_prefix("f:")?].concat();
        node = below;
    }
    Some(path)
}

fn yield_to(scaler: Scaler, mut change: Change, cx: &Context, path: &str, present: i64) -> Change {
    let wanted = change.desired.int(path);
    let kept = match scaler {
        Scaler::AboveZero { .. } if wanted == Some(0) => return change.because("Stopped", "the parent says 0"),
        Scaler::AboveZero { least } if present == 0 && change.live.is_some() => {
            let entries = cx.managed_fields();
            let owners = Vec::from_iter(entries.items("").iter().filter(|entry| managers::owns(entry, path)));
            if matches!(owners[..], [only] if managers::is_ours(only)) {
                let why = "the parent no longer says 0, and an autoscaler does not start from there";
                return change.setting(path, wanted.unwrap_or(least)).because("Started", why);
            }
            // Applied, someone else's zero would pass for ours from then on.
            change.desired.unset(path);
            change
        }
        Scaler::AboveZero { .. } | Scaler::FromZero => change.setting(path, present),
    };
    kept.because("Autoscaled", "an autoscaler decides the replicas")
}

/// What carries the live count across a recreate.
pub(super) fn memo(change: &Change) -> Option<String> {
    change.live_at(REPLICAS).as_i64().map(|count| format!("{MEMO}{count}"))
}
