//! ConfigMaps and Secrets that Pods still use after their parent has dropped them.

use crate::{Action, Context, Decision, Json, Manifest, Propagation, Query, Result, Value};

/// Asks for what [`delete_unless_in_use`] needs.
pub fn reads_pods_on_removal(manifest: Manifest) -> Manifest {
    // One object may be in use by thousands of Pods.
    manifest.reads("", "Pod").limits("256Mi", "5s")
}

/// Deletes a ConfigMap or Secret once no Pod from before it was dropped uses it, as the old Pods do throughout a rollout
/// to one with another name. Later Pods do not count, or a workload that still names it would keep it for ever.
pub fn delete_unless_in_use(live: &Value, cx: &Context) -> Result<Decision> {
    const CREATED: &str = "/metadata/creationTimestamp";
    let delete = Action::Delete(Propagation::Background).into();
    // Waves order a teardown, and others' Pods must not hold it up.
    if cx.parent().is_terminating() {
        return Ok(delete);
    }
    let mut users = match users(live, cx) {
        Err(error) if error.reason.code == "ReadDenied" => return Ok(delete),
        users => users?,
    };
    users.retain(|pod| !matches!(pod.text("/status/phase"), "Succeeded" | "Failed"));
    // The newest Pod at the first look marks the moment, so no clock but the API server's matters.
    let newest = cx.memo().or_else(|| users.iter().map(|pod| pod.text(CREATED)).max().map(String::from));
    Ok(match newest.and_then(|newest| Some((users.iter().find(|pod| pod.text(CREATED) <= &*newest)?, newest))) {
        Some((pod, newest)) => {
            Decision::wait("InUse", format!("its pruning waits for Pod {}, which uses it", pod.name()))
                .with_memo(newest)
        }
        None => delete,
    })
}

fn users(live: &Value, cx: &Context) -> Result<Vec<Value>> {
    let (field, others): (_, &[&str]) = match live.kind() {
        "Secret" => (
            "secret",
            &["volumes/*/secret/secretName", "imagePullSecrets/*/name", "volumes/*/csi/nodePublishSecretRef/name"],
        ),
        _ => ("configMap", &["volumes/*/configMap/name"]),
    };
    let mut paths = vec![format!("/spec/volumes/*/projected/sources/*/{field}/name")];
    paths.extend(others.iter().map(|path| format!("/spec/{path}")));
    for containers in ["containers", "initContainers"] {
        paths.push(format!("/spec/{containers}/*/envFrom/*/{field}Ref/name"));
        paths.push(format!("/spec/{containers}/*/env/*/valueFrom/{field}KeyRef/name"));
    }
    let pods = Query::new("v1", "Pod").within(live.namespace().unwrap_or_default());
    let mut users = Vec::new();
    for path in paths {
        users.extend(cx.list(&pods.clone().with_field(&path, live.name()))?);
    }
    Ok(users)
}
