description: A policy that says nothing about removal gets the standard one's
live: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}
expect:
  decision: release
  writes:
  - action: release PersistentVolumeClaim data
