//! The policy for PersistentVolumeClaims: they may grow, are never recreated, and are deleted only on request.

use trimtab_sdk::rules::Choice;
use trimtab_sdk::*;

const IMMUTABLE: [&str; 7] = [
    "/spec/accessModes",
    "/spec/dataSource",
    "/spec/dataSourceRef",
    "/spec/selector",
    "/spec/storageClassName",
    "/spec/volumeMode",
    "/spec/volumeName",
];
/// Kubernetes records the binding in these. Copied from an exported manifest, they would get a new claim lost.
const BINDING: [&str; 3] = [
    "/metadata/annotations/pv.kubernetes.io~1bind-completed",
    "/metadata/annotations/pv.kubernetes.io~1bound-by-controller",
    SELECTED_NODE,
];
const SELECTED_NODE: &str = "/metadata/annotations/volume.kubernetes.io~1selected-node";

struct Claim;

impl Policy for Claim {
    fn describe(manifest: Manifest) -> Manifest {
        manifest
            .policy_for("", "PersistentVolumeClaim")
            .config_schema(rules::config_schema(&[Choice::LeaveToOthers]))
            .access(Access::to("storage.k8s.io", "StorageClass", &[Verb::Read]).cluster_wide())
    }

    fn decide(change: Change, cx: &Context) -> Result<Decision> {
        let mut change = rules::keep_on_removal(rules::leave_to_others(change, cx));
        for path in BINDING {
            change.desired.unset(path);
        }
        if change.desired.text("/spec/volumeName").is_empty() {
            change.desired.unset("/spec/volumeName");
        }
        for path in IMMUTABLE {
            // Kubernetes lets a claim without a class or a volume get one.
            let is_first =
                matches!(path, "/spec/storageClassName" | "/spec/volumeName") && change.live_at(path).is_null();
            if change.sets_other(path) && !is_first {
                let field = path[1..].replace('/', ".");
                let message = format!("{field} cannot be changed, and a claim is never recreated; use a new name");
                return Ok(Decision::refuse("RecreateRefused", message));
            }
            // What the parent stops saying, such as the snapshot to start from, has to stay.
            if !is_first && change.alters(path, cx) {
                change = change.keeping(path);
            }
        }
        let size = change.desired.at("/spec/resources/requests/storage");
        change.live.as_ref().and_then(|live| rules::resize_refusal(live, size, cx)).map_or_else(|| change.apply(), Ok)
    }

    fn remove(live: &Value, _: &Context) -> Result<Decision> {
        Ok(match live.annotation("trimtab.dev/on-remove") {
            Some("delete") => Action::Delete(Propagation::Background).into(),
            _ => Action::Release.into(),
        })
    }

    fn health(live: &Value, cx: &Context) -> Result<Health> {
        let resize = live.text("/status/allocatedResourceStatuses/storage");
        Ok(match live.text("/status/phase") {
            "Bound" if resize.ends_with("Infeasible") => Health::failed(resize, "its volume cannot get that size"),
            "Bound" => Health::Ready,
            "Lost" => Health::failed("ClaimLost", "its volume no longer exists"),
            _ if waits_for_a_pod(live, cx) => Health::Ready,
            _ => Health::progressing("ClaimPending", "it is not bound to a volume yet"),
        })
    }
}

/// Such a claim is bound only once a Pod uses it, which may be in a later wave, or never.
fn waits_for_a_pod(claim: &Value, cx: &Context) -> bool {
    let class = rules::storage_class(claim);
    if class.is_empty() || claim.has(SELECTED_NODE) {
        return false;
    }
    match cx.get(&ObjectRef::new("storage.k8s.io/v1", "StorageClass", class)) {
        Ok(class) => class.is_some_and(|class| class.text("/volumeBindingMode") == "WaitForFirstConsumer"),
        // A host that may not read the class must not wait for ever either.
        Err(_) => true,
    }
}

plugin!(policy: Claim);
