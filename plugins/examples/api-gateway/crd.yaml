apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: apigateways.examples.trimtab.dev
spec:
  group: examples.trimtab.dev
  scope: Namespaced
  names: {kind: ApiGateway, plural: apigateways, singular: apigateway}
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
            metadata:
              type: object
              properties:
                # It starts the names of Services.
                name: {type: string, maxLength: 40, pattern: '^[a-z][-a-z0-9]*$'}
            status:
              type: object
              default: {observedGeneration: -1}
              x-kubernetes-preserve-unknown-fields: true
              properties:
                observedGeneration: {type: integer, format: int64}
            spec:
              type: object
              required: [image]
              properties:
                image: {type: string, minLength: 1}
                production: &component
                  type: object
                  properties:
                    replicas:
                      description: Holds while there is no autoscaler. Without it, scaling by hand stays.
                      type: integer
                      format: int32
                      minimum: 0
                    hpa:
                      description: Adds an autoscaler of 1 to 5 replicas at 85% CPU and memory, which you may tune.
                      type: boolean
                listener: *component
                worker: *component
