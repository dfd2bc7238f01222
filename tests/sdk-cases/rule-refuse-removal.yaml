description: A refused removal deletes nothing
live: {apiVersion: v1, kind: LimitRange, metadata: {name: range, annotations: {act: refuse}}}
expect:
  decision: refuse
  problems:
  - "stalled Never: rule guest: no"
