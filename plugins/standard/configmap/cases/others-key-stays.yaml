description: A key that someone added stays
desired:
  apiVersion: v1
  kind: ConfigMap
  metadata: {name: web}
  data: {ours: a}
live:
  apiVersion: v1
  kind: ConfigMap
  metadata: {name: web}
  data: {ours: a, theirs: b}
expect:
  decision: apply
