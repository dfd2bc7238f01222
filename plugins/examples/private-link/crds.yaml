apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: controlplanes.examples.trimtab.dev
spec:
  group: examples.trimtab.dev
  scope: Namespaced
  names: {kind: ControlPlane, plural: controlplanes, singular: controlplane}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [secretName]
              properties:
                secretName:
                  description: A Secret whose key `token` signs in to the outside service.
                  type: string
                  pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: other credentials could not remove what these have made}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: privateendpoints.examples.trimtab.dev
spec:
  group: examples.trimtab.dev
  scope: Namespaced
  # To kubectl, `endpoints` is the built-in kind.
  names: {kind: Endpoint, plural: privateendpoints, singular: endpoint}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            status:
              type: object
              default: {observedGeneration: -1}
              x-kubernetes-preserve-unknown-fields: true
              properties:
                observedGeneration: {type: integer, format: int64}
            spec:
              type: object
              required: [controlPlane, hostnames]
              properties:
                controlPlane:
                  type: string
                  pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: an Endpoint cannot move to another ControlPlane}
                hostnames:
                  description: Each gets a DNS record.
                  type: array
                  items: {type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
