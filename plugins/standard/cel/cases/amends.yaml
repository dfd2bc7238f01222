description: A count is raised, and the live resources stay
config:
  kinds: [{group: apps, kind: Deployment}]
  set: [{path: /spec/replicas, value: "2", when: "desired.spec.replicas < 2"}]
  keep: [{path: /spec/template/spec/containers/*/resources}]
desired:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec: {replicas: 1, template: {spec: {containers: [{name: main, resources: {limits: {cpu: "1"}}}]}}}
live:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec: {replicas: 1, template: {spec: {containers: [{name: main, resources: {limits: {cpu: "4"}}}]}}}
expect:
  decision: apply
  rules:
  - "cel: spec.replicas: 1 -> 2"
  - "cel: spec.template.spec.containers[0].resources.limits.cpu: \"1\" -> \"4\""
  writes:
  - action: update Deployment web
    changes:
    - "spec.replicas: 1 -> 2"
