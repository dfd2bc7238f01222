//! What admission adds to a child is neither drift nor a reason to recreate it.

use super::*;

const POLICY: &str = r#"
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: inject}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [apps, batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, jobs]}
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >
          Object{spec: Object.spec{template: Object.spec.template{spec: Object.spec.template.spec{containers: [
            Object.spec.template.spec.containers{name: "main", env: [Object.spec.template.spec.containers.env{name: "ADDED", value: "1"}]},
            Object.spec.template.spec.containers{name: "sidecar", image: "mesh:1"}
          ]}}}}
    - patchType: JSONPatch
      jsonPatch:
        expression: >
          object.spec.template.spec.tolerations.exists(it, it.key == "added") ? [] :
          [JSONPatch{op: "add", path: "/spec/template/spec/tolerations/-", value: {"key": "added", "operator": "Exists"}}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: inject}
spec: {policyName: inject}
"#;

#[test]
fn added_tolerations_env_and_sidecars_are_quiet_on_newest_kubernetes() {
    const POD: &str = "/spec/template/spec";
    let cluster = Cluster::start(Options { controllers: false, ..Options::default() });
    cluster.restart_api_server_with(&[
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    ]);
    let ns = cluster.namespace();
    ns.apply(POLICY);
    let children = [deployment("web", 1), stateful_set(1, &[]), job("once", "app:1")].map(|child| {
        child
            .with(&format!("{POD}/tolerations"), json!([{"key": "ours", "operator": "Exists"}]))
            .annotated(RECREATE, "allow")
    });
    let is_injected = |object: &Value| {
        let pod = object.pointer(POD).unwrap().to_string();
        ["ADDED", "sidecar", "added"].iter().all(|word| pod.contains(word))
    };
    for child in &children {
        eventually("admission to take effect", || {
            let path = format!("{}?fieldManager=test&dryRun=All", target_of(child));
            let answer = ns.send("APPLY", &path, child).map_err(|refusal| refusal.message)?;
            is_injected(&answer).then_some(()).ok_or(answer.to_string())
        });
    }

    let host = Host::new(&ns).started();
    let mark = host.mark();
    for round in ["1", "2"] {
        ns.apply(bundle("app", children.clone().map(|child| child.with("/metadata/labels/round", round))));
        for child in &children {
            assert!(is_injected(&ns.wait_field(&target_of(child), "/metadata/labels/round", round)));
        }
        host.assert_quiet_across_restart();
    }
    for resource in ["deployments", "statefulsets", "jobs"] {
        assert_eq!(host.writes_to(resource, mark).len(), 2, "{resource}");
    }
}
