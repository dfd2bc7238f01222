apiVersion: examples.trimtab.dev/v1
kind: Reflection
metadata: {name: registry}
spec:
  source: {namespace: default, name: registry}
  namespaceSelector: example.com/registry=true
