description: A policy that says nothing about removal marks a claim as the standard one would
desired: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}
expect:
  decision: apply
  writes:
  - action: create PersistentVolumeClaim data
    object:
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        annotations:
          trimtab.dev/on-remove: keep
        labels:
          example.com/seen: "true"
        name: data
        namespace: default
