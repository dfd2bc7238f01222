//! What a person does with kubectl in one namespace.

use crate::objects::{Vary, object};
use crate::{Cluster, Manifests, Output, Refusal, Value, cli, eventually, json, node};
use std::process::Command;
use std::sync::Arc;

/// A namespace, as the administrator sees it. A `target` is `KIND/NAME`, with any name of the kind that kubectl
/// takes, and may go on with `/SUBRESOURCE`. Cluster-scoped kinds work too.
#[derive(Clone)]
pub struct Namespace {
    pub name: String,
    pub cluster: Arc<Cluster>,
}

impl Namespace {
    /// Applies on the server side as the manager `test`, and returns the last object as stored.
    #[track_caller]
    pub fn apply(&self, manifests: impl Manifests) -> Value {
        self.try_apply(manifests).expect("apply")
    }

    #[track_caller]
    pub fn try_apply(&self, manifests: impl Manifests) -> Result<Value, Refusal> {
        let mut stored = Value::Null;
        for object in manifests.objects() {
            let resource = self.cluster.api.resource(text(&object["kind"]), object["apiVersion"].as_str());
            let collection = resource.collection(object["metadata"]["namespace"].as_str().unwrap_or(&self.name));
            let path = format!("{collection}/{}?fieldManager=test&force=true", text(&object["metadata"]["name"]));
            stored = self.cluster.api.send("APPLY", &path, &object)?;
        }
        Ok(stored)
    }

    /// Applies a parent, waits until it is Ready, and returns it.
    #[track_caller]
    pub fn deploy(&self, manifests: impl Manifests) -> Value {
        self.wait_ready(&target_of(&self.apply(manifests)))
    }

    /// Applies a parent, waits until it is Stalled, and returns `Reason: message`.
    #[track_caller]
    pub fn deploy_stalled(&self, manifests: impl Manifests) -> String {
        self.wait_condition(&target_of(&self.apply(manifests)), "Stalled", "True", "")
    }

    #[track_caller]
    pub fn find(&self, target: &str) -> Option<Value> {
        match self.send("GET", target, &Value::Null) {
            Err(Refusal { code: 404, .. }) => None,
            answer => Some(answer.expect(target)),
        }
    }

    #[track_caller]
    pub fn get(&self, target: &str) -> Value {
        self.send("GET", target, &Value::Null).expect(target)
    }

    /// The field at a JSON pointer, or null.
    #[track_caller]
    pub fn field(&self, target: &str, pointer: &str) -> Value {
        self.get(target).pointer(pointer).cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn uid(&self, target: &str) -> Value {
        self.field(target, "/metadata/uid")
    }

    /// Takes a kind, optionally with a query: `pods?labelSelector=app=web`.
    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        let (kind, query) = kind.split_once('?').unwrap_or((kind, ""));
        let path = format!("{}?{query}", self.cluster.api.resource(kind, None).collection(&self.name));
        let mut list = self.cluster.api.send("GET", &path, &Value::Null).expect(kind);
        serde_json::from_value(list["items"].take()).expect(kind)
    }

    /// Edits by a JSON merge patch, as the manager `by-hand`.
    #[track_caller]
    pub fn patch(&self, target: &str, patch: Value) -> Value {
        self.send("PATCH", &format!("{target}?fieldManager=by-hand"), &patch).expect(target)
    }

    /// Edits the field at a JSON pointer that passes through no list. Null removes it.
    #[track_caller]
    pub fn set(&self, target: &str, pointer: &str, value: impl Into<Value>) -> Value {
        self.patch(target, json!({}).with(pointer, value))
    }

    /// Scales as an autoscaler or `kubectl scale` does.
    #[track_caller]
    pub fn scale(&self, target: &str, replicas: u32) {
        self.set(&format!("{target}/scale"), "/spec/replicas", replicas);
    }

    /// Starts a deletion in the background. Append `?propagationPolicy=Orphan` or `Foreground` for another.
    #[track_caller]
    pub fn delete(&self, target: &str) {
        let policy = if target.contains('?') { "" } else { "?propagationPolicy=Background" };
        self.send("DELETE", &format!("{target}{policy}"), &Value::Null).expect(target);
    }

    /// Sends any request, as [`Api::send`](crate::Api::send) does.
    #[track_caller]
    pub fn send(&self, method: &str, target: &str, body: &Value) -> Result<Value, Refusal> {
        let (kind, rest) = target.split_once('/').expect("a target is KIND/NAME");
        let collection = self.cluster.api.resource(kind, None).collection(&self.name);
        self.cluster.api.send(method, &format!("{collection}/{rest}"), body)
    }

    /// Every version of an object after `earlier`, up to the present one: what a watcher saw.
    #[track_caller]
    pub fn versions_since(&self, earlier: &Value) -> Vec<Value> {
        let [first, last] =
            [earlier, &self.get(&target_of(earlier))].map(|it| it["metadata"]["resourceVersion"].clone());
        if first == last {
            return Vec::new();
        }
        let collection = self.cluster.api.resource(text(&earlier["kind"]), None).collection(&self.name);
        let name = text(&earlier["metadata"]["name"]);
        let path = format!("{collection}?fieldSelector=metadata.name={name}&resourceVersion={}", text(&first));
        self.cluster.api.watch_until(&path, &last)
    }

    /// Lets the present Pods with an `unready` image get ready.
    pub fn release_pods(&self) {
        for pod in self.list("pods") {
            let target = format!("pod/{}", text(&pod["metadata"]["name"]));
            let answer = self.send("PATCH", &target, &json!({}).annotated(node::RELEASED, "true"));
            assert!(matches!(answer, Ok(_) | Err(Refusal { code: 404, .. })), "{answer:?}");
        }
    }

    /// Makes a service account that has a ClusterRole's rights: here for a `RoleBinding`, anywhere for a `ClusterRoleBinding`.
    #[track_caller]
    pub fn grant(&self, account: &str, binding_kind: &str, cluster_role: &str) {
        let name = format!("{}-{account}-{cluster_role}", self.name);
        let binding = object("rbac.authorization.k8s.io/v1", binding_kind, &name)
            .with(
                "/roleRef",
                json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": cluster_role}),
            )
            .with("/subjects", json!([{"kind": "ServiceAccount", "namespace": self.name, "name": account}]));
        self.apply([object("v1", "ServiceAccount", account), binding]);
    }

    /// Runs kubectl in this namespace, with this on its stdin.
    pub fn kubectl(&self, args: &[&str], input: &str) -> Output {
        let mut command = Command::new("kubectl");
        command
            .env("KUBECONFIG", &self.cluster.kubeconfig)
            .env("KUBECACHEDIR", self.cluster.workspace.folder.join("kubectl"));
        Output::of(command.args(["--namespace", &self.name]).args(args), input.as_bytes())
    }

    /// Runs helm in this namespace, cut off from the user's own settings.
    pub fn helm(&self, args: &[&str]) -> Output {
        let mut command = Command::new("helm");
        let home = self.cluster.workspace.folder.join("helm");
        command.envs(["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"].map(|name| (name, &home)));
        command.env("KUBECONFIG", &self.cluster.kubeconfig).env("KUBECACHEDIR", &home);
        Output::of(command.args(["--namespace", &self.name]).args(args), b"")
    }

    /// The names of a kind's objects, sorted. Takes what [`Self::list`] does.
    #[track_caller]
    pub fn names(&self, kind: &str) -> Vec<String> {
        self.list(kind).iter().map(|object| text(&object["metadata"]["name"]).into()).collect()
    }

    /// Runs a `trimtab` command as the cluster's administrator.
    pub fn trimtab(&self, args: &[&str]) -> Output {
        self.trimtab_with_env(args, &[])
    }

    /// As [`Self::trimtab`], with these variables set.
    pub fn trimtab_with_env(&self, args: &[&str], env: &[(&str, &str)]) -> Output {
        Output::of(cli::command().env("KUBECONFIG", &self.cluster.kubeconfig).envs(env.iter().copied()).args(args), b"")
    }
}

/// Waits. Each returns once its condition holds, and panics with what it last saw if that takes too long.
impl Namespace {
    #[track_caller]
    pub fn wait_until(&self, target: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{target} in {}: {what}", self.name), || match self.find(target) {
            Some(object) if holds(&object) => Ok(object),
            Some(object) => Err(object.with("/metadata/managedFields", Value::Null).to_string()),
            None => Err("it does not exist".into()),
        })
    }

    #[track_caller]
    pub fn wait_exists(&self, target: &str) -> Value {
        self.wait_until(target, "to exist", |_| true)
    }

    /// Waits for a value at a JSON pointer. Null stands for an absent field.
    #[track_caller]
    pub fn wait_field(&self, target: &str, pointer: &str, expected: impl Into<Value>) -> Value {
        let expected = expected.into();
        let holds = |object: &Value| *object.pointer(pointer).unwrap_or(&Value::Null) == expected;
        self.wait_until(target, &format!("{pointer} to be {expected}"), holds)
    }

    #[track_caller]
    pub fn wait_gone(&self, target: &str) {
        eventually(&format!("{target} in {} to go", self.name), || match self.find(target) {
            Some(object) => Err(object.with("/metadata/managedFields", Value::Null).to_string()),
            None => Ok(()),
        });
    }

    /// Waits until a parent is Ready at its present generation, and returns it.
    #[track_caller]
    pub fn wait_ready(&self, target: &str) -> Value {
        self.wait_until(target, "to be Ready", |parent| current_condition(parent, "Ready", "True").is_some())
    }

    /// Waits for a condition of the present generation whose `Reason: message` contains `part`, and returns that text.
    #[track_caller]
    pub fn wait_condition(&self, target: &str, kind: &str, status: &str, part: &str) -> String {
        let matching = |parent: &Value| current_condition(parent, kind, status).filter(|said| said.contains(part));
        let parent = self.wait_until(target, &format!("{kind}={status} with {part:?}"), |it| matching(it).is_some());
        matching(&parent).unwrap_or_default()
    }

    /// The Events about an object, each as `Type Reason: message`.
    #[track_caller]
    pub fn events(&self, target: &str) -> Vec<String> {
        let (kind, name) = target.split_once('/').expect("a target is KIND/NAME");
        let kind = self.cluster.api.resource(kind, None).kind;
        let events = self.list(&format!("events?fieldSelector=involvedObject.kind={kind},involvedObject.name={name}"));
        events.iter().map(|event| format!("{} {}", text(&event["type"]), reason_and_message(event))).collect()
    }

    /// Waits for an Event whose `Type Reason: message` contains `part`, and returns that text.
    #[track_caller]
    pub fn wait_event(&self, target: &str, part: &str) -> String {
        eventually(&format!("an Event on {target} with {part:?}"), || {
            let events = self.events(target);
            events.iter().find(|event| event.contains(part)).cloned().ok_or(format!("{events:?}"))
        })
    }
}

fn current_condition(parent: &Value, kind: &str, status: &str) -> Option<String> {
    let conditions = parent["status"]["conditions"].as_array()?;
    let condition = conditions.iter().find(|condition| condition["type"] == kind && condition["status"] == status)?;
    (parent["status"]["observedGeneration"] == parent["metadata"]["generation"]).then(|| reason_and_message(condition))
}

fn reason_and_message(value: &Value) -> String {
    format!("{}: {}", text(&value["reason"]), text(&value["message"]))
}

/// `KIND/NAME`, as the methods of [`Namespace`] take it.
pub fn target_of(object: &Value) -> String {
    format!("{}/{}", text(&object["kind"]), text(&object["metadata"]["name"]))
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
