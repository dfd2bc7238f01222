description: A policy that says nothing about health gets the standard one's, and its mark for a kept kind
desired: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}
live:
  apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: data, labels: {example.com/seen: "true"}, annotations: {trimtab.dev/on-remove: keep}}
  status: {phase: Lost}
expect:
  decision: apply
  problems:
  - "stalled ClaimLost: its volume no longer exists"
