//! Claim templates, and the claims that were made from them.

use trimtab_sdk::rules::{Unasked, parse_quantity};
use trimtab_sdk::*;

pub const TEMPLATES: &str = "/spec/volumeClaimTemplates";
const SIZE: &str = "/spec/resources/requests/storage";
const STAMP: &str = "trimtab.dev/claim-templates";

/// Records the templates that the parent gives. While they are the same, what admission made of them is no change.
pub fn stamp(mut change: Change) -> Change {
    let fingerprint = rules::fingerprint(change.desired.at(TEMPLATES));
    let is_same = change.live.as_ref().and_then(|live| live.annotation(STAMP)) == Some(&fingerprint);
    change.desired.annotate(STAMP, &fingerprint);
    if is_same && immutable_change(&change).is_some() { change.keeping(TEMPLATES) } else { change }
}

/// Whether the templates change. That is refused unasked where the claims that exist could not follow.
pub fn immutable_change(change: &Change) -> Option<(&'static str, Unasked)> {
    let [wanted, present] = [&change.desired, change.live.as_ref()?].map(|set| set.items(TEMPLATES));
    let differs = |a: &Value, b: &Value, path| Change::new(essence(a), Some(essence(b))).differs(path);
    if wanted.len() == present.len() && !wanted.iter().zip(present).any(|(a, b)| differs(a, b, "")) {
        return None;
    }
    let leaves_claims_behind = pairs(change).any(|(wanted, present)| {
        ["/spec/storageClassName", "/spec/accessModes", "/spec/volumeMode"]
            .into_iter()
            .any(|path| differs(wanted, present, path))
    });
    Some((TEMPLATES, if leaves_claims_behind { Unasked::Refuse } else { Unasked::Allow }))
}

/// What has to happen before the set is recreated: its claims grow, or one that cannot refuses for all.
pub fn resize(change: &Change, cx: &Context) -> Result<Option<Decision>> {
    let mut steps = Vec::new();
    for (template, earlier) in pairs(change) {
        let (size, earlier_size) = (template.at(SIZE), parse_quantity(earlier.at(SIZE)));
        let Some(amount) = parse_quantity(size).filter(|amount| Some(*amount) != earlier_size) else { continue };
        for claim in claims_of(&change.desired, template, cx)? {
            let has = parse_quantity(claim.at(SIZE));
            // One that someone has grown further already stays so.
            if has == Some(amount) || (has > Some(amount) && Some(amount) > earlier_size) {
                continue;
            }
            if let Some(refusal) = rules::resize_refusal(&claim, size, cx) {
                return Ok(Some(refusal));
            }
            steps.push(Step::Patch(
                ObjectRef::of(&claim),
                json!({"spec": {"resources": {"requests": {"storage": size}}}}),
            ));
        }
    }
    steps.truncate(crate::MOST_STEPS);
    Ok((!steps.is_empty())
        .then(|| Decision::prepare(steps).because("ResizingClaims", "its claim template has a new size")))
}

/// Each desired template that has a live one of its name, with that one.
fn pairs(change: &Change) -> impl Iterator<Item = (&Value, &Value)> {
    let present = change.live_at(TEMPLATES).items("");
    let wanted = change.desired.items(TEMPLATES).iter();
    wanted.filter_map(|template| Some((template, present.iter().find(|other| other.name() == template.name())?)))
}

/// A template without what the API server adds.
fn essence(template: &Value) -> Value {
    let mut essence = Value::Null;
    for path in ["/metadata/name", "/metadata/labels", "/metadata/annotations", "/spec"] {
        essence.set(path, template.at(path).clone());
    }
    if !essence.has("/spec/volumeMode") {
        essence.set("/spec/volumeMode", "Filesystem");
    }
    essence
}

/// Also those of replicas that were scaled away, since they come back into use.
fn claims_of(set: &Value, template: &Value, cx: &Context) -> Result<Vec<Value>> {
    let prefix = format!("{}-{}-", template.name(), set.name());
    let mut claims = cx.list(&Query::new("v1", "PersistentVolumeClaim").within(set.namespace().unwrap_or_default()))?;
    claims.retain(|claim| claim.name().strip_prefix(&prefix).is_some_and(|ordinal| ordinal.parse::<u32>().is_ok()));
    Ok(claims)
}
