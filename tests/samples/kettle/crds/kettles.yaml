apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: kettlery.kettle.example}
spec:
  group: kettle.example
  names: {kind: Kettle, plural: kettlery}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {litres: {type: integer}}}}}
