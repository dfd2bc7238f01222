description: A refusal stalls the parent
desired: {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, annotations: {act: refuse}}}
live: {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}
expect:
  decision: refuse
  problems:
  - "stalled Never: no"
