description: A Namespace is marked to be kept
desired:
  apiVersion: v1
  kind: Namespace
  metadata: {name: web}
expect:
  decision: apply
  writes:
  - action: create Namespace web
    object:
      apiVersion: v1
      kind: Namespace
      metadata:
        annotations:
          trimtab.dev/on-remove: keep
        name: web
