description: A claim that is no longer wanted stays
live:
  apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: web}
  spec: {resources: {requests: {storage: 2Gi}}}
expect:
  decision: release
  writes:
  - action: release PersistentVolumeClaim web
