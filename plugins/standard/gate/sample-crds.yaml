# The kinds of samples/cluster-gate.yaml.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusters.examples.trimtab.dev
spec:
  group: examples.trimtab.dev
  scope: Namespaced
  names: {kind: Cluster, plural: clusters, singular: cluster}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: desires.examples.trimtab.dev
spec:
  group: examples.trimtab.dev
  scope: Namespaced
  names: {kind: Desire, plural: desires, singular: desire}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
