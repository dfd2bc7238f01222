//! What the benchmark compares Trimtab with: a hand-written kube-rs controller for Bundles of ConfigMaps, Services and
//! Deployments. It applies every child on each reconcile, and writes the status when that changes.

use futures::StreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::watcher;
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::{fmt::Debug, sync::Arc, time::Duration};

const MANAGED: (&str, &str) = ("app.kubernetes.io/managed-by", "baseline");

struct Shared {
    client: Client,
    bundles: ApiResource,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let client = Client::try_default().await?;
    let bundles = ApiResource::from_gvk(&GroupVersionKind::gvk("trimtab.dev", "v1alpha1", "Bundle"));
    let children = || watcher::Config::default().labels(&format!("{}={}", MANAGED.0, MANAGED.1));
    Controller::new_with(Api::all_with(client.clone(), &bundles), watcher::Config::default(), bundles.clone())
        .owns(Api::<ConfigMap>::all(client.clone()), children())
        .owns(Api::<Service>::all(client.clone()), children())
        .owns(Api::<Deployment>::all(client.clone()), children())
        .with_config(controller::Config::default().concurrency(16))
        .shutdown_on_signal()
        .run(reconcile, |_, _, _| Action::requeue(Duration::from_secs(1)), Arc::new(Shared { client, bundles }))
        .for_each(async |_| ())
        .await;
    Ok(())
}

async fn reconcile(bundle: Arc<DynamicObject>, shared: Arc<Shared>) -> kube::Result<Action> {
    let namespace = bundle.namespace().unwrap_or_default();
    let mut is_ready = true;
    for mut child in bundle.data["spec"]["resources"].as_array().into_iter().flatten().cloned() {
        child["metadata"]["labels"][MANAGED.0] = MANAGED.1.into();
        child["metadata"]["ownerReferences"] = json!([bundle.controller_owner_ref(&shared.bundles)]);
        match child["kind"].as_str() {
            Some("ConfigMap") => drop(apply::<ConfigMap>(&shared, &namespace, &child).await?),
            Some("Service") => drop(apply::<Service>(&shared, &namespace, &child).await?),
            _ => {
                let Deployment { spec, status, .. } = apply(&shared, &namespace, &child).await?;
                is_ready &= status.and_then(|status| status.available_replicas) >= spec.and_then(|spec| spec.replicas);
            }
        }
    }
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
    let status = json!({"observedGeneration": bundle.meta().generation, "conditions": [ready]});
    if bundle.data["status"] != status {
        let bundles = Api::<DynamicObject>::namespaced_with(shared.client.clone(), &namespace, &shared.bundles);
        bundles
            .patch_status(&bundle.name_any(), &PatchParams::default(), &Patch::Merge(json!({"status": status})))
            .await?;
    }
    Ok(Action::await_change())
}

async fn apply<K>(shared: &Shared, namespace: &str, child: &Value) -> kube::Result<K>
where
    K: Resource<DynamicType = (), Scope = k8s_openapi::NamespaceResourceScope> + Clone + Debug + DeserializeOwned,
{
    let (api, name) = (Api::<K>::namespaced(shared.client.clone(), namespace), child["metadata"]["name"].as_str());
    api.patch(name.unwrap_or_default(), &PatchParams::apply("baseline").force(), &Patch::Apply(child)).await
}
