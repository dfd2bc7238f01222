//! A Pod template's `serviceAccountName`, which the API server fills in from its old name `serviceAccount`.

use super::managers;
use crate::{Change, Context, Json};

/// Lets the parent change or drop the account in the Pod spec at this path, whichever of the two names it uses.
pub fn align_service_account(change: Change, cx: &Context, pod_spec: &str) -> Change {
    let [name, alias] = ["/serviceAccountName", "/serviceAccount"].map(|field| [pod_spec, field].concat());
    let wanted = change.desired.text(&alias).to_owned();
    if !change.desired.text(&name).is_empty() || change.live_at(&name).as_str().is_none_or(|live| live == wanted) {
        return change;
    }
    if !wanted.is_empty() {
        return change.setting(&name, wanted);
    }
    let entries = cx.managed_fields();
    let (ours, others): (Vec<_>, Vec<_>) = entries.items("").iter().partition(|entry| managers::is_ours(entry));
    // An adoption takes over the installer's fields.
    let givers = if ours.is_empty() { &others } else { &ours };
    if !givers.iter().any(|entry| managers::owns(entry, &name) || managers::owns(entry, &alias)) {
        return change;
    }
    // A name that others have set stays, since it counts before the alias.
    let is_others = others.iter().any(|entry| managers::owns(entry, &name));
    if is_others { change } else { change.setting(&name, "") }.setting(&alias, "")
}
