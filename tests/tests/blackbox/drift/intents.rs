//! Random manifests. Any mix of two of one kind is valid too, so no edit can make an apply fail.

use rand::prelude::*;
use trimtab_tests::{objects::*, *};

pub const KINDS: [&str; 6] = ["PodTemplate", "Deployment", "Service", "ConfigMap", "Widget", "Widget"];

pub struct Dice(pub StdRng);

impl Dice {
    pub fn intent(&mut self, kind: &str, name: &str) -> Value {
        let manifest = match kind {
            "PodTemplate" => object("v1", kind, name).with("/template/spec", self.pod()),
            "Deployment" => deployment(name, 0)
                .with("/spec/minReadySeconds", self.one_of(json!([0, 5])))
                .with("/spec/template/spec", self.pod()),
            "Service" => object("v1", kind, name).with("/spec", self.service()),
            "ConfigMap" => object("v1", kind, name).with("/data", self.strings()),
            _ => custom(kind, name, self.mapping(2)),
        };
        manifest.with("/metadata/labels", self.strings())
    }

    pub fn one_of(&mut self, choices: Value) -> Value {
        choices.as_array().unwrap().choose(&mut self.0).unwrap().clone()
    }

    /// About half of the fields, each with one of its choices.
    pub fn some_of(&mut self, fields: Value) -> Value {
        let mut fields = fields.as_object().unwrap().clone();
        fields.retain(|_, _| self.0.random_bool(0.5));
        fields.into_iter().map(|(key, choices)| (key, self.one_of(choices))).collect()
    }

    /// Some of the items, and at least the first `required`, in any order.
    fn list(&mut self, mut items: Vec<Value>, required: usize) -> Value {
        items[required..].shuffle(&mut self.0);
        items.truncate(self.0.random_range(required..=items.len()));
        items.shuffle(&mut self.0);
        items.into()
    }

    pub fn strings(&mut self) -> Value {
        self.some_of(json!({"a": ["", "1", "2"], "b": ["", "1"]}))
    }

    pub fn pod(&mut self) -> Value {
        let toleration = |key| json!({"key": key, "operator": "Exists"});
        let volumes = ["a", "b"].map(
            |name| json!({"name": name, "emptyDir": self.some_of(json!({"sizeLimit": ["1024Mi", "1Gi", "0.5Gi"]}))}),
        );
        let [main, first, second] = ["main", "first", "second"].map(|name| self.container(name));
        let fields = json!({
            "automountServiceAccountToken": [false, true],
            "hostIPC": [false, true],
            "terminationGracePeriodSeconds": [0, 30, 5],
            "hostname": ["", "a"],
            "nodeSelector": [self.strings()],
            "securityContext": [{}, {"runAsUser": 0}, {"supplementalGroups": [1, 2]}],
            "tolerations": [self.list(vec![toleration("a"), toleration("b")], 0)],
            "volumes": [self.list(volumes.into(), 0)],
        });
        self.some_of(fields).with("/containers", vec![main]).with("/initContainers", self.list(vec![first, second], 2))
    }

    fn container(&mut self, name: &str) -> Value {
        let limit = json!({"resource": "limits.cpu", "divisor": self.one_of(json!([1, "1000m", "1m"]))});
        let mut env = vec![json!({"name": "CPUS", "valueFrom": {"resourceFieldRef": limit}})];
        env.extend(["A", "B"].map(|name| self.some_of(json!({"value": ["", "1", "2"]})).with("/name", name)));
        let ports = vec![
            json!({"containerPort": 53}),
            json!({"containerPort": 53, "protocol": "UDP"}),
            json!({"containerPort": 80, "protocol": "TCP"}),
        ];
        let requests = json!({"cpu": ["1000m", 1, "0.5", "500m", 0], "memory": ["2048Mi", "2Gi", "1e3"]});
        let fields = json!({
            "args": [[], ["a"], ["a", "b"], ["b", "a"]],
            "ports": [self.list(ports, 0)],
            "resources": [{}, {"requests": self.some_of(requests)}],
            "stdin": [false, true],
        });
        let image = self.one_of(json!(["app:1", "app:2"]));
        self.some_of(fields).with("/name", name).with("/image", image).with("/env", self.list(env, 1))
    }

    fn service(&mut self) -> Value {
        let ports = [80, 81, 82].map(|port| {
            let optional = self.some_of(json!({"targetPort": [8080, "http"], "protocol": ["TCP"]}));
            optional.with("/port", port).with("/name", format!("port-{port}"))
        });
        let fields = json!({"selector": [self.strings()], "publishNotReadyAddresses": [false, true]});
        self.some_of(fields).with("/ports", self.list(ports.into(), 1))
    }

    /// For a kind with no schema.
    fn mapping(&mut self, depth: u32) -> Value {
        let mut choices = || {
            let inner = if depth == 0 { json!({}) } else { self.mapping(depth - 1) };
            json!([inner, inner, inner, inner, false, true, 0, 1, "", "a", null, [], [1], [{"name": "a"}]])
        };
        let fields = json!({"a": choices(), "b": choices(), "c": choices()});
        self.some_of(fields)
    }
}
