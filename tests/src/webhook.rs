//! Admission webhooks: real TLS servers on loopback, which the API server calls.

use crate::objects::{Vary, object};
use crate::{Authority, Namespace, Server, Value, eventually, free_port, json};
use axum::Json;
use base64::prelude::*;
use std::sync::Arc;

/// Sees each create and update of some resources, such as `secrets`, in one namespace. Dry runs count.
/// It is in effect from when it is returned until it is dropped.
pub struct Webhook {
    ns: Namespace,
    kind: &'static str,
    name: String,
    _server: Server,
}

impl Webhook {
    /// Stores what `change` makes of each object.
    pub fn mutating(ns: &Namespace, resources: &[&str], change: impl Fn(&mut Value) + Send + Sync + 'static) -> Self {
        Self::start(ns, "MutatingWebhookConfiguration", resources, move |object| {
            let mut changed = object.clone();
            change(&mut changed);
            let patch = BASE64_STANDARD.encode(json_patch(object, &changed).to_string());
            json!({"allowed": true, "patchType": "JSONPatch", "patch": patch})
        })
    }

    /// Refuses, as forbidden, each object to which `objection` gives a message.
    pub fn denying(
        ns: &Namespace,
        resources: &[&str],
        objection: impl Fn(&Value) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self::start(ns, "ValidatingWebhookConfiguration", resources, move |object| verdict(objection(object)))
    }

    /// Never answers, so that each write fails after ten seconds.
    pub fn silent(ns: &Namespace, resources: &[&str]) -> Self {
        let webhook = Self::start(ns, "ValidatingWebhookConfiguration", resources, |_| Value::Null);
        let target = format!("{}/{}", webhook.kind, webhook.name);
        let hook = ns.field(&target, "/webhooks/0").with("/timeoutSeconds", 10).with("/failurePolicy", "Fail");
        ns.set(&target, "/webhooks", json!([hook]));
        webhook
    }

    fn start(
        ns: &Namespace,
        kind: &'static str,
        resources: &[&str],
        judge: impl Fn(&Value) -> Value + Send + Sync + 'static,
    ) -> Self {
        let name = ns.cluster.unique_name("webhook");
        let (judge, probe) = (Arc::new(judge), name.clone());
        let review = async move |Json(review): Json<Value>| {
            let request = &review["request"];
            let response = match request["resource"]["resource"] == "podtemplates" {
                true => verdict((request["name"] == probe).then_some(probe)),
                false => judge(&request["object"]),
            };
            if response.is_null() {
                std::future::pending::<()>().await;
            }
            let response = response.with("/uid", request["uid"].clone());
            Json(json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}))
        };
        let port = free_port();
        let authority = Authority::for_name("127.0.0.1");
        let server = Server::tls(("127.0.0.1", port), &authority, axum::Router::new().fallback(review));

        let resources = [resources, &["podtemplates"]].concat();
        let hook = json!({
            "name": format!("{name}.test.trimtab.dev"),
            "clientConfig": {"url": format!("https://127.0.0.1:{port}"), "caBundle": BASE64_STANDARD.encode(authority.pem())},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}},
            "rules": [{
                "operations": ["CREATE", "UPDATE"], "scope": "Namespaced",
                "apiGroups": ["*"], "apiVersions": ["*"], "resources": resources,
            }],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            // A restore of etcd can bring the configuration back after its server has gone.
            "failurePolicy": "Ignore",
        });
        ns.apply(object("admissionregistration.k8s.io/v1", kind, &name).with("/webhooks", json!([hook])));
        let webhook = Self { ns: ns.clone(), kind, name, _server: server };
        eventually("the webhook to take effect", || webhook.is_called().then_some(()).ok_or("no call".into()));
        webhook
    }

    /// Asks by a dry run of a PodTemplate with the webhook's own name, which it refuses.
    fn is_called(&self) -> bool {
        let pod = json!({"containers": [{"name": "main", "image": "app:1"}]});
        let probe = object("v1", "PodTemplate", &self.name).with("/template/spec", pod);
        let answer = self.ns.send("APPLY", &format!("podtemplate/{}?fieldManager=test&dryRun=All", self.name), &probe);
        answer.is_err_and(|refusal| refusal.message.contains("denied the request"))
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            // It may be gone already, after a restore of etcd.
            let _ = self.ns.send("DELETE", &format!("{}/{}", self.kind, self.name), &Value::Null);
            eventually("the webhook to go", || (!self.is_called()).then_some(()).ok_or("a call".into()));
        }
    }
}

fn verdict(objection: Option<String>) -> Value {
    match objection {
        Some(message) => json!({"allowed": false, "status": {"code": 403, "message": message}}),
        None => json!({"allowed": true}),
    }
}

/// Replaces each top-level field that differs.
fn json_patch(before: &Value, after: &Value) -> Value {
    let [before, after] = [before, after].map(|it| it.as_object().expect("an object"));
    let removed = before.keys().filter(|key| !after.contains_key(*key));
    let changed = after.iter().filter(|(key, value)| before.get(*key) != Some(value));
    removed
        .map(|key| json!({"op": "remove", "path": format!("/{key}")}))
        .chain(changed.map(|(key, value)| json!({"op": "add", "path": format!("/{key}"), "value": value})))
        .collect()
}
