description: A recreate carries its propagation
desired: {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, annotations: {act: recreate}}}
live: {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}
expect:
  decision: recreate
  writes:
  - action: recreate ServiceAccount robot, leaving its dependents
    object:
      apiVersion: v1
      kind: ServiceAccount
      metadata:
        annotations:
          act: recreate
        name: robot
        namespace: default
