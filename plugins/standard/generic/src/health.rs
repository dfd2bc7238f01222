//! The health of kinds whose status says more than the standard conditions do.

use trimtab_sdk::*;

pub fn judge(live: &Value) -> Health {
    let (standard, kind) = (Health::from_conditions(live), crate::group_and_kind(live));
    // An autoscaler that cannot find its target leaves its observedGeneration behind.
    let may_lag = kind.0 == "autoscaling";
    if !may_lag && matches!(&standard, Health::Progressing(reason) if reason.code == "NotObserved") {
        return standard;
    }
    let own = match kind {
        ("", "PersistentVolume") => volume(live),
        ("", "ReplicationController") | ("apps", "ReplicaSet") => replicas(live),
        ("", "ResourceQuota") => quota(live),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            failure(live, "NamesAccepted", "False").or_else(|| unreported(live, "Established"))
        }
        ("apiregistration.k8s.io", "APIService") => unreported(live, "Available"),
        ("argoproj.io", "Rollout") => argo_rollout(live),
        // Missing metrics leave the workload running, and many clusters have no source of them.
        ("autoscaling", "HorizontalPodAutoscaler") => setback(live, "AbleToScale", "Failed"),
        ("certificates.k8s.io", "CertificateSigningRequest") => failure(live, "Denied", "True")
            .or_else(|| failure(live, "Failed", "True"))
            .or_else(|| unless(live.has("/status/certificate"), "NotIssued", "it has no certificate yet")),
        ("flowcontrol.apiserver.k8s.io", "FlowSchema") => condition(live, "Dangling", "True").map(Health::awaiting),
        ("gateway.networking.k8s.io" | "gateway.networking.x-k8s.io", _) => gateway(live),
        ("policy", "PodDisruptionBudget") => setback(live, "DisruptionAllowed", "SyncFailed"),
        ("storage.k8s.io", "VolumeAttachment") => {
            unless(live.flag("/status/attached"), "NotAttached", "it is not attached")
        }
        ("storagemigration.k8s.io", _) => unreported(live, "Succeeded"),
        _ => None,
    };
    own.unwrap_or(standard)
}

fn condition<'a>(live: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    live.condition(kind).filter(|condition| condition.text("/status") == status)
}

fn failure(live: &Value, kind: &str, status: &str) -> Option<Health> {
    condition(live, kind, status).map(|it| Health::failed(it["reason"].as_str().unwrap_or(kind), it.text("/message")))
}

/// For a condition that is false in normal operation too.
fn setback(live: &Value, kind: &str, reason: &str) -> Option<Health> {
    condition(live, kind, "False").filter(|it| it.text("/reason").starts_with(reason)).map(Health::awaiting)
}

fn unreported(live: &Value, kind: &str) -> Option<Health> {
    unless(live.condition(kind).is_some(), &["Not", kind].concat(), &format!("it is not {kind} yet"))
}

fn unless(is_done: bool, code: &str, message: &str) -> Option<Health> {
    (!is_done).then(|| Health::progressing(code, message))
}

fn volume(live: &Value) -> Option<Health> {
    match live.text("/status/phase") {
        "Failed" => Some(Health::failed("VolumeFailed", live.text("/status/message"))),
        phase => unless(phase != "Pending", "VolumePending", "it is not available yet"),
    }
}

fn replicas(live: &Value) -> Option<Health> {
    let wanted = live.int("/spec/replicas").unwrap_or(1);
    let [total, available] = ["/status/replicas", "/status/availableReplicas"].map(|path| live.int(path).unwrap_or(0));
    let message = format!("{available} of {wanted} replicas are available, and {total} exist");
    let failure = condition(live, "ReplicaFailure", "True").map(Health::awaiting);
    failure.or_else(|| unless(available >= wanted && total <= wanted, "RollingOut", &message))
}

/// Until Kubernetes has counted, it refuses whatever the quota covers.
fn quota(live: &Value) -> Option<Health> {
    unless(live.at("/spec/hard") == live.at("/status/hard"), "NotCounted", "Kubernetes has not counted its use yet")
}

/// A Gateway has its conditions at the top and on each listener, a route for each parent, and a policy for each ancestor.
fn gateway(live: &Value) -> Option<Health> {
    let parents = live.all("/spec/parentRefs/*/name");
    let mut reports = live.all("/status/parents/*");
    reports.retain(|report| parents.is_empty() || parents.contains(&report.at("/parentRef/name")));
    reports
        .extend(["/status", "/status/listeners/*", "/status/ancestors/*"].into_iter().flat_map(|path| live.all(path)));
    let mut conditions = reports.into_iter().flat_map(|report| report.items("/conditions"));
    conditions.find_map(|it| match it.int("/observedGeneration") {
        _ if !matches!(it.text("/type"), "Accepted" | "Programmed" | "ResolvedRefs") => None,
        Some(observed) if Some(observed) < live.int("/metadata/generation") => {
            unless(false, "NotObserved", "its controller has not seen the latest change")
        }
        _ => (it.text("/status") != "True").then(|| Health::awaiting(it)),
    })
}

fn argo_rollout(live: &Value) -> Option<Health> {
    let (phase, progress) = (live.text("/status/phase"), condition(live, "Progressing", "False"));
    let message = live.at("/status/message").as_str().or(progress.and_then(|it| it["message"].as_str()));
    match progress.map_or("", |progress| progress.text("/reason")) {
        reason @ ("RolloutAborted" | "ProgressDeadlineExceeded") => {
            Some(Health::failed(reason, message.unwrap_or(reason)))
        }
        _ if live.flag("/status/abort") => Some(Health::failed("RolloutAborted", message.unwrap_or("it was aborted"))),
        _ if phase == "Degraded" => Some(Health::failed("RolloutDegraded", message.unwrap_or("it is degraded"))),
        _ => unless(matches!(phase, "" | "Healthy"), "RollingOut", message.unwrap_or(phase)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_is_judged_by_what_its_status_says() {
        let said = |kind: &str, status: &str, reason: &str| json!({"conditions": [{"type": kind, "status": status, "reason": reason}]});
        let listeners = json!({"listeners": [said("ResolvedRefs", "False", "InvalidCertificateRef")]});
        let mut unobserved = said("AbleToScale", "False", "FailedGetScale");
        unobserved["observedGeneration"] = 1.into();
        for (group, kind, status, expected) in [
            ("", "PersistentVolume", json!({"phase": "Failed"}), "failed VolumeFailed"),
            ("", "PersistentVolume", json!({"phase": "Released"}), "ready"),
            ("apps", "ReplicaSet", json!({"replicas": 1}), "RollingOut"),
            ("apps", "ReplicaSet", json!({"replicas": 2, "availableReplicas": 2}), "RollingOut"),
            ("apps", "ReplicaSet", json!({"replicas": 1, "availableReplicas": 1}), "ready"),
            ("", "ReplicationController", said("ReplicaFailure", "True", "FailedCreate"), "FailedCreate"),
            ("apiextensions.k8s.io", "CustomResourceDefinition", json!({}), "NotEstablished"),
            ("apiregistration.k8s.io", "APIService", json!({}), "NotAvailable"),
            (
                "apiregistration.k8s.io",
                "APIService",
                said("Available", "False", "MissingEndpoints"),
                "MissingEndpoints",
            ),
            (
                "autoscaling",
                "HorizontalPodAutoscaler",
                said("AbleToScale", "False", "FailedGetScale"),
                "FailedGetScale",
            ),
            (
                "autoscaling",
                "HorizontalPodAutoscaler",
                said("ScalingActive", "False", "FailedGetResourceMetric"),
                "ready",
            ),
            ("autoscaling", "HorizontalPodAutoscaler", unobserved, "FailedGetScale"),
            ("storagemigration.k8s.io", "StorageVersionMigration", said("Running", "True", "Yes"), "NotSucceeded"),
            ("storagemigration.k8s.io", "StorageVersionMigration", said("Succeeded", "True", "Yes"), "ready"),
            ("certificates.k8s.io", "CertificateSigningRequest", said("Denied", "True", "No"), "failed No"),
            ("certificates.k8s.io", "CertificateSigningRequest", said("Approved", "True", "Yes"), "NotIssued"),
            ("flowcontrol.apiserver.k8s.io", "FlowSchema", said("Dangling", "True", "NotFound"), "NotFound"),
            ("gateway.networking.k8s.io", "Gateway", said("Programmed", "Unknown", "Pending"), "Pending"),
            ("gateway.networking.k8s.io", "Gateway", listeners, "InvalidCertificateRef"),
            ("example.com", "Route", said("Programmed", "Unknown", "Pending"), "ready"),
            ("example.com", "Route", said("Accepted", "False", "Conflict"), "Conflict"),
            ("policy", "PodDisruptionBudget", said("DisruptionAllowed", "False", "InsufficientPods"), "ready"),
            ("policy", "PodDisruptionBudget", said("DisruptionAllowed", "False", "SyncFailed"), "SyncFailed"),
            ("storage.k8s.io", "VolumeAttachment", json!({"attached": false}), "NotAttached"),
            ("argoproj.io", "Rollout", json!({"phase": "Paused"}), "RollingOut"),
            ("argoproj.io", "Rollout", json!({"phase": "Healthy", "observedGeneration": "1"}), "NotObserved"),
        ] {
            let api_version = format!("{group}/v1").trim_start_matches('/').to_owned();
            let live =
                json!({"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}, "status": status});
            let found = match judge(&live) {
                Health::Ready => "ready".into(),
                Health::Progressing(reason) => reason.code,
                Health::Failed(reason) => format!("failed {}", reason.code),
            };
            assert_eq!(found, expected, "{live}");
        }
    }
}
