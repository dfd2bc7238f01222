//! Random manifests whose fields clash: two of one kind are seldom valid together.

use super::intents::Dice;
use trimtab_tests::{objects::*, *};

pub const KINDS: [&str; 9] =
    ["Deployment", "StatefulSet", "CronJob", "Service", "ConfigMap", "Secret", "NetworkPolicy", "Boiler", "Widget"];

/// Unlike a Widget, it has a schema, with defaults and a keyed list.
pub fn boiler_crd() -> Value {
    let schema = yaml(
        "
type: object
properties:
  spec:
    type: object
    properties:
      size: {type: integer, default: 3}
      note: {type: string, nullable: true}
      vent: {type: object, properties: {open: {type: boolean}, wide: {type: boolean}}}
      tags: {type: object, additionalProperties: {type: string}}
      args: {type: array, items: {type: string}}
      pipes:
        type: array
        x-kubernetes-list-type: map
        x-kubernetes-list-map-keys: [name]
        items: {type: object, required: [name], properties: {name: {type: string}, bore: {type: integer, default: 1}}}
",
    );
    crd("Boiler", "Namespaced").with("/spec/versions/0/schema/openAPIV3Schema", schema)
}

impl Dice {
    pub fn clashing_intent(&mut self, kind: &str, name: &str) -> Value {
        let manifest = match kind {
            "Deployment" => {
                let strategies =
                    json!([null, {"type": "Recreate"}, {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 2}}]);
                deployment(name, 0)
                    .with("/spec/template/spec", self.clashing_pod())
                    .with("/spec/strategy", self.one_of(strategies))
            }
            "StatefulSet" => {
                workload(kind, name).with("/spec/replicas", 0).with("/spec/template/spec", self.clashing_pod())
            }
            "CronJob" => object("batch/v1", kind, name)
                .with("/spec", json!({"schedule": "0 0 1 1 *", "suspend": true}))
                .with("/spec/jobTemplate/spec/template/spec", self.clashing_pod().with("/restartPolicy", "Never")),
            "Service" => {
                let mut service =
                    self.intent(kind, name).with("/spec/type", self.one_of(json!([null, "ClusterIP", "NodePort"])));
                let port = json!({"name": "moving", "port": self.one_of(json!([90, 91]))});
                service["spec"]["ports"].as_array_mut().unwrap().push(port);
                service.with("/spec/sessionAffinity", self.one_of(json!([null, "ClientIP"])))
            }
            "Secret" => {
                let choices = json!({"data": [{"a": "MQ=="}, {"c": "Mg=="}], "stringData": [self.strings()]});
                let mut secret = self.some_of(choices);
                secret.as_object_mut().unwrap().append(object("v1", kind, name).as_object_mut().unwrap());
                secret
            }
            "NetworkPolicy" => {
                let rules = json!([[], [{}], [{"ports": [{"port": 53}]}]]);
                let choices = json!({"ingress": rules, "egress": rules, "policyTypes": [["Ingress"], ["Egress"]]});
                let spec =
                    self.some_of(choices).with("/podSelector", self.one_of(json!([{}, {"matchLabels": {"a": "b"}}])));
                object("networking.k8s.io/v1", kind, name).with("/spec", spec)
            }
            "Boiler" => {
                let choices = json!({
                    "size": [1, 3, null], "note": ["a", null], "vent": [null, {}, {"open": true}, {"open": false, "wide": true}],
                    "tags": [null, self.strings()], "args": [[], ["a"]],
                    "pipes": [[], [{"name": "a"}], [{"name": "b", "bore": 2}, {"name": "a", "bore": 2}]],
                });
                custom(kind, name, self.some_of(choices))
            }
            _ => self.intent(kind, name),
        };
        manifest.with("/metadata/labels", self.strings())
    }

    fn clashing_pod(&mut self) -> Value {
        let from_field = json!({"name": "C", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
        let choices = json!({
            "env": [[{"name": "C", "value": "1"}], [from_field]],
            "ports": [[{"name": "http", "containerPort": 8080}], [{"name": "http", "containerPort": 8081}]],
            "readinessProbe": [{"httpGet": {"port": 80}}, {"tcpSocket": {"port": 80}}, {"exec": {"command": ["true"]}}],
            "securityContext": [{}, {"runAsUser": 1}, {"seccompProfile": {"type": "RuntimeDefault"}},
                {"seccompProfile": {"type": "Localhost", "localhostProfile": "a"}}],
            "volumeMounts": [[{"name": "c", "mountPath": "/a"}], [{"name": "c", "mountPath": "/b"}]],
        });
        let main = self.some_of(choices).with("/name", "main").with("/image", "app:1");
        let volumes = json!([[{"name": "c", "emptyDir": {}}], [{"name": "c", "configMap": {"name": "a"}}], [{"name": "c", "secret": {"secretName": "a"}}]]);
        let volumes = if main["volumeMounts"].is_null() { Value::Null } else { self.one_of(volumes) };
        let account = self.one_of(json!([null, "a", "b"]));
        self.pod().with("/containers/0", main).with("/volumes", volumes).with("/serviceAccountName", account)
    }
}
