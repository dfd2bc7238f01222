description: An exact merge removes a key that someone added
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
config: {merge: exact}
expect:
  decision: prepare
  reason: "ExactMerge: it has keys that its parent does not give"
  writes:
  - action: patch ConfigMap web
    changes:
    - "-data.theirs: \"b\""
