description: Teardown stops at the first resource that is still in use, and keeps its holds
config: {origin: "https://links.example"}
parent:
  apiVersion: examples.trimtab.dev/v1alpha1
  kind: Endpoint
  metadata: {name: api, uid: id, deletionTimestamp: "2026-01-01T00:00:00Z"}
  spec: {controlPlane: shared}
finalizer: true
objects:
  - {apiVersion: examples.trimtab.dev/v1alpha1, kind: ControlPlane, metadata: {name: shared}, spec: {secretName: login}}
  - {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {token: example}}
holding:
  - {apiVersion: examples.trimtab.dev/v1alpha1, kind: ControlPlane, name: shared}
  - {apiVersion: v1, kind: Secret, name: login}
http:
  - {method: DELETE, url: "https://links.example/endpoints/id", status: 404}
  - {method: DELETE, url: "https://links.example/security-groups/id", status: 409}
expect:
  finalizer: true
  holds:
  - ControlPlane shared
  - Secret login
  problems:
  - "waiting StillInUse: security-groups/id is still in use"
  recheckAfter: 1s
  requests:
  - DELETE https://links.example/endpoints/id
  - DELETE https://links.example/security-groups/id
