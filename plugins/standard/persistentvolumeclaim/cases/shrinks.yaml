description: A claim never shrinks
desired:
  apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: web}
  spec: {resources: {requests: {storage: 1Gi}}}
live:
  apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: web}
  spec: {resources: {requests: {storage: 2Gi}}}
  status: {phase: Bound, capacity: {storage: 2Gi}}
expect:
  decision: refuse
  problems:
  - "stalled CannotShrink: claim web cannot shrink from \"2Gi\" to \"1Gi\""
