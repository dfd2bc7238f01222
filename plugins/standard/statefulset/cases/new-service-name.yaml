description: A new serviceName recreates the set, and its count is noted first
desired:
  apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: web}
  spec: {replicas: 2, serviceName: new, selector: {matchLabels: {app: web}}}
live:
  apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: web}
  spec: {replicas: 5, serviceName: old, selector: {matchLabels: {app: web}}}
objects:
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: web}
    spec: {scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: web}}
expect:
  decision: recreate
  memo: replicas=5
  reason: "ImmutableField: spec.serviceName cannot be changed in place"
  writes:
  - action: recreate StatefulSet web, leaving its dependents
    object:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        annotations:
          trimtab.dev/claim-templates: 5b9bc4ba528108e4
          trimtab.dev/pod-template: 5b9bc4ba528108e4
        name: web
        namespace: default
      spec:
        replicas: 5
        selector:
          matchLabels:
            app: web
        serviceName: new
