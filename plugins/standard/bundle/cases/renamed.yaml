description: The old child is pruned only after the new one is created
parent:
  apiVersion: trimtab.dev/v1alpha1
  kind: Bundle
  metadata: {name: shop}
  spec:
    resources:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: new}}
children:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: old}}
expect:
  writes:
  - action: create ConfigMap new
    object:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: new
        namespace: default
  - action: delete ConfigMap old, later
