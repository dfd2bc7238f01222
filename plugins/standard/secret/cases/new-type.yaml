description: A Secret of another type is recreated
desired:
  apiVersion: v1
  kind: Secret
  metadata: {name: web}
  type: kubernetes.io/basic-auth
  stringData: {password: example}
live:
  apiVersion: v1
  kind: Secret
  metadata: {name: web}
  type: Opaque
  stringData: {password: example}
expect:
  decision: recreate
  reason: "ImmutableField: type cannot be changed in place"
  writes:
  - action: recreate Secret web
    object:
      apiVersion: v1
      data:
        password: "*** (1)"
      kind: Secret
      metadata:
        name: web
        namespace: default
      type: kubernetes.io/basic-auth
