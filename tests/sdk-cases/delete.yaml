description: By default a child that is no longer wanted is deleted
live: {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}
expect:
  decision: delete
  writes:
  - action: delete ServiceAccount robot
