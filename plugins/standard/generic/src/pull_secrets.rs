//! A ServiceAccount's `imagePullSecrets`. The API server gives the whole list one owner, but many programs add to it.

use trimtab_sdk::*;

const LIST: &str = "/imagePullSecrets";
/// The names that came from the parent, so that one which it drops can be told from someone else's.
const OURS: &str = "trimtab.dev/pull-secrets";

pub fn keep_others(mut change: Change) -> Change {
    let wanted = change.desired.unset(LIST).unwrap_or_default();
    let names: Vec<&str> = wanted.items("").iter().map(|secret| secret.text("/name")).collect();
    let earlier = change.live.as_ref().and_then(|live| live.annotation(OURS));
    if names.is_empty() && earlier.is_none() {
        return change;
    }
    let is_dropped = |name: &str| !names.contains(&name) && earlier.unwrap_or_default().split(',').any(|it| it == name);
    let present = change.live_at(LIST).items("");
    let kept = present.iter().filter(|secret| !is_dropped(secret.text("/name")));
    let all: Vec<Value> = kept.chain(wanted.items("").iter().filter(|it| !present.contains(it))).cloned().collect();
    change.desired.annotate(OURS, &names.join(","));
    change.setting(LIST, all)
}
