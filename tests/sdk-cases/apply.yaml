description: A path makes the objects on its way, and may have a slash in a key
desired: {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, annotations: {act: apply}}}
live: {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}
expect:
  decision: apply
  writes:
  - action: update ServiceAccount robot
    changes:
    - "+metadata.annotations: {\"act\":\"apply\"}"
    - "+metadata.labels: {\"example.com/seen\":\"true\"}"
