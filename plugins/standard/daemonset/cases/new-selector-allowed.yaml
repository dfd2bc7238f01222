description: A new selector recreates the set where the config allows it
desired:
  apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: web}
  spec: {selector: {matchLabels: {app: new}}}
live:
  apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: web}
  spec: {selector: {matchLabels: {app: old}}}
config: {recreate: allow}
expect:
  decision: recreate
  reason: "ImmutableField: spec.selector cannot be changed in place"
  writes:
  - action: recreate DaemonSet web
    object:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata:
        name: web
        namespace: default
      spec:
        selector:
          matchLabels:
            app: new
