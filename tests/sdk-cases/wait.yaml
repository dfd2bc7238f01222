description: A wait shows its reason
desired: {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, annotations: {act: wait}}}
live: {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}
expect:
  decision: wait
  problems:
  - "waiting Early: not yet"
