description: A blocked teardown keeps the finalizer
finalizer: true
parent: {apiVersion: test.trimtab.dev/v1, kind: Stunt, metadata: {name: show, deletionTimestamp: "2026-01-01T00:00:00Z"}, spec: {act: encore}}
expect:
  events:
  - "Normal Bowing: once more"
  finalizer: true
  problems:
  - "waiting Encore: one more"
