//! Objects that hold data.

use super::parse_quantity;
use crate::{Change, Context, Decision, Json, ObjectRef, Value};

/// Leaves the child in place when its parent drops it or goes, unless it says `trimtab.dev/on-remove: delete`.
pub fn keep_on_removal(mut change: Change) -> Change {
    if change.desired.annotation("trimtab.dev/on-remove").is_none() {
        change.desired.annotate("trimtab.dev/on-remove", "keep");
    }
    change
}

/// The name of a PersistentVolumeClaim's StorageClass, or an empty one. The old annotation counts before the field.
pub fn storage_class(claim: &Value) -> &str {
    claim.annotation("volume.beta.kubernetes.io/storage-class").unwrap_or(claim.text("/spec/storageClassName"))
}

/// The refusal, if a PersistentVolumeClaim cannot get this size. The plugin should ask to read StorageClasses.
pub fn resize_refusal(claim: &Value, size: &Value, cx: &Context) -> Option<Decision> {
    let present = claim.at("/spec/resources/requests/storage");
    let (from, to) = (parse_quantity(present)?, parse_quantity(size)?);
    let refuse = |code, verb, why: &str| {
        Some(Decision::refuse(code, format!("claim {} cannot {verb} from {present} to {size}{why}", claim.name())))
    };
    if to <= from {
        // A request that the volume has not reached yet may be lowered, to recover from a failed expansion.
        let is_above_capacity = parse_quantity(claim.at("/status/capacity/storage")).is_some_and(|has| to > has);
        return if to == from || is_above_capacity { None } else { refuse("CannotShrink", "shrink", "") };
    }
    let class = storage_class(claim);
    let why = match class {
        _ if claim.text("/status/phase") != "Bound" => ": it is not bound".into(),
        "" => ": it has no StorageClass".into(),
        // Where the host may not read the class, the API server has the last word.
        _ => match cx.get(&ObjectRef::new("storage.k8s.io/v1", "StorageClass", class)).ok()? {
            Some(class) if class.flag("/allowVolumeExpansion") => return None,
            Some(_) => format!(": StorageClass {class} does not set allowVolumeExpansion"),
            None => format!(": StorageClass {class} does not exist"),
        },
    };
    refuse("CannotGrow", "grow", &why)
}
