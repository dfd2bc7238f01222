//! Stands in for the scheduler, the kubelet and a storage driver. Nothing runs: it only writes what they would report.
//!
//! Pods are never bound to the node, so a deleted one goes at once, with no kubelet to confirm it.

use crate::{Api, Refusal, Value, json};
use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::{WatchStreamExt, watcher};

/// On a Pod, makes it ready whatever its image is.
pub(crate) const RELEASED: &str = "test.trimtab.dev/released";

pub(crate) async fn run(api: Api) {
    futures::join!(serve(&api, "Pod", run_pod), serve(&api, "PersistentVolumeClaim", provision));
}

async fn serve(api: &Api, kind: &str, act: impl AsyncFn(&Api, &Value) -> Result<(), Refusal>) {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", kind));
    let all = kube::Api::<DynamicObject>::all_with(api.client.clone(), &resource);
    loop {
        let mut objects = watcher(all.clone(), watcher::Config::default()).applied_objects().boxed();
        while let Some(Ok(object)) = objects.next().await {
            let object = json!(object);
            // An object that has changed or gone has another event coming. After any other failure, list again.
            let failed = |refusal: Refusal| !matches!(refusal.code, 404 | 409 | 422);
            if object["metadata"]["deletionTimestamp"].is_null() && act(api, &object).await.is_err_and(failed) {
                break;
            }
        }
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    }
}

async fn run_pod(api: &Api, pod: &Value) -> Result<(), Refusal> {
    let has_image = |word| {
        let mut containers = pod["spec"]["containers"].as_array().into_iter().flatten();
        containers.any(|container| container["image"].as_str().is_some_and(|image| image.contains(word)))
    };
    let held = has_image("unready") && pod["metadata"]["annotations"][RELEASED].is_null();
    let (phase, ready) = match pod["spec"]["restartPolicy"] == "Always" {
        _ if held => ("Running", "False"),
        true => ("Running", "True"),
        false if has_image("failing") => ("Failed", "False"),
        false => ("Succeeded", "False"),
    };
    let status = &pod["status"];
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    let is_current = status["phase"] == phase && conditions.any(|it| it["type"] == "Ready" && it["status"] == ready);
    if is_current || status["phase"] == "Succeeded" || status["phase"] == "Failed" {
        return Ok(());
    }
    let now = format!("{:.0}", jiff::Timestamp::now());
    let conditions = [("PodScheduled", "True"), ("Initialized", "True"), ("ContainersReady", ready), ("Ready", ready)]
        .map(|(kind, status)| json!({"type": kind, "status": status, "lastTransitionTime": now}));
    let ordinal = pod["metadata"]["name"].as_str().and_then(|name| name.rsplit('-').next()?.parse().ok());
    let address = ordinal.filter(|_| has_image("loopback")).map(loopback_address);
    let status = json!({"phase": phase, "conditions": conditions, "startTime": now, "podIP": address});
    set_status(api, "pods", pod, status).await
}

/// The address of a Pod whose image contains `loopback`, and whose name ends in this number.
pub fn loopback_address(ordinal: usize) -> String {
    format!("127.0.1.{}", ordinal + 1)
}

/// Gives a new claim a volume, which the controller manager then binds, and grows a bound one.
async fn provision(api: &Api, claim: &Value) -> Result<(), Refusal> {
    let (metadata, spec) = (&claim["metadata"], &claim["spec"]);
    let size = &spec["resources"]["requests"];
    if claim["status"]["phase"] == "Bound" && claim["status"]["capacity"] != *size {
        return set_status(api, "persistentvolumeclaims", claim, json!({"capacity": size})).await;
    }
    if spec["volumeName"].is_null() {
        let volume = json!({
            "metadata": {"name": metadata["uid"]},
            "spec": {
                "claimRef": {"namespace": metadata["namespace"], "name": metadata["name"], "uid": metadata["uid"]},
                "capacity": size,
                "accessModes": spec["accessModes"],
                "volumeMode": spec["volumeMode"],
                "storageClassName": spec["storageClassName"],
                "csi": {"driver": "stand-in.trimtab.dev", "volumeHandle": metadata["uid"]},
            },
        });
        api.send_async("POST", "/api/v1/persistentvolumes", &volume).await?;
    }
    Ok(())
}

async fn set_status(api: &Api, plural: &str, object: &Value, status: Value) -> Result<(), Refusal> {
    let field = |name: &str| object["metadata"][name].as_str().unwrap_or_default();
    let path = format!("/api/v1/namespaces/{}/{plural}/{}/status", field("namespace"), field("name"));
    let patch = json!({"metadata": {"resourceVersion": field("resourceVersion")}, "status": status});
    api.send_async("PATCH", &path, &patch).await.map(drop)
}
