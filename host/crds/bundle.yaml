apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bundles.trimtab.dev
spec:
  group: trimtab.dev
  scope: Namespaced
  names: {kind: Bundle, plural: bundles, singular: bundle, categories: [trimtab]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A list of manifests that Trimtab keeps applied.
          type: object
          properties:
            spec:
              type: object
              properties:
                resources:
                  description: Manifests. The namespace of each defaults to the Bundle's.
                  type: array
                  maxItems: 5000
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                resourcesFrom:
                  description: Secrets in this namespace. Each key holds more manifests, as YAML or JSON, gzipped or not.
                  type: array
                  items:
                    type: object
                    required: [secretName]
                    properties:
                      secretName: {type: string, minLength: 1, maxLength: 253}
                serviceAccountName:
                  description: >-
                    The account in this namespace to write as. Without one, the Bundle manages only namespaced objects
                    in its own namespace, and no RBAC object, ResourceQuota, LimitRange, Endpoints or EndpointSlice.
                  type: string
                  maxLength: 253
                  pattern: '^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$'
                deletionDeadline:
                  description: How long deletion may take before it is reported, such as 1h or 90s. Nothing is forced.
                  type: string
                  pattern: '^([0-9]{1,9}(ms|s|m|h)){1,4}$'
            status:
              type: object
              # Until the host has seen it, kstatus must not take a new Bundle for a ready one.
              default: {observedGeneration: -1}
              properties:
                observedGeneration: {type: integer, format: int64}
                conditions:
                  description: Ready, Reconciling and Stalled, as kstatus reads them.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
