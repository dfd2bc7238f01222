description: A deleted object stays while others are labelled with its name
config:
  hold: {apiVersion: example.com/v1, kind: Cluster}
  dependents: {apiVersion: example.com/v1, kind: Desire, by: [{label: cluster}]}
  breakdownLabel: controller
parent:
  apiVersion: example.com/v1
  kind: Cluster
  metadata: {name: east, deletionTimestamp: "2026-01-01T00:00:00Z"}
finalizer: true
objects:
  - {apiVersion: example.com/v1, kind: Desire, metadata: {name: one, labels: {cluster: east, controller: A}}}
  - {apiVersion: example.com/v1, kind: Desire, metadata: {name: two, labels: {cluster: east}}}
  - {apiVersion: example.com/v1, kind: Desire, metadata: {name: other, labels: {cluster: west}}}
expect:
  finalizer: true
  problems:
  - "waiting DependentsRemain: 2 Desire(s) still exist: 1 for controller A, 1 for controller unknown"
