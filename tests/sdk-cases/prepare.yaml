description: A step is carried out before anything else
desired: {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, annotations: {act: prepare}}}
live: {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}
expect:
  decision: prepare
  writes:
  - action: patch ServiceAccount robot
    changes:
    - "+metadata.labels: {\"prepared\":\"true\"}"
