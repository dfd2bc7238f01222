apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: metricsclusters.examples.trimtab.dev
spec:
  group: examples.trimtab.dev
  scope: Namespaced
  names: {kind: MetricsCluster, plural: metricsclusters, singular: metricscluster}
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
                image: &image {type: string, minLength: 1}
                scrape:
                  description: Whether each component gets a ServiceMonitor, a kind of the Prometheus Operator.
                  type: boolean
                  default: true
                storage:
                  type: object
                  required: [size]
                  properties:
                    image: *image
                    replicas: &replicas {type: integer, format: int32, minimum: 0}
                    size: {description: Of each Pod's claim., type: string, pattern: '^[0-9]+[MGT]i?$'}
                    storageClassName: {type: string}
                    backup: {description: Adds a backup container with a port of its own., type: boolean}
                    scrapeSelector: &selector
                      description: The Services to scrape, in place of the component's own.
                      type: object
                      properties:
                        matchLabels: {type: object, additionalProperties: {type: string}}
                        matchExpressions:
                          type: array
                          items:
                            type: object
                            required: [key, operator]
                            properties:
                              key: {type: string}
                              operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                              values: {type: array, items: {type: string}}
                select: &stateless
                  type: object
                  properties: {image: *image, replicas: *replicas, scrapeSelector: *selector}
                insert: *stateless
                expose:
                  description: Routes /select and /insert, by an HTTPRoute if it names a gateway, or else by an Ingress.
                  type: object
                  required: [host]
                  x-kubernetes-validations:
                    - rule: '!(has(self.gateway) && has(self.ingressClassName))'
                      message: set either gateway or ingressClassName
                  properties:
                    host: {type: string, minLength: 1}
                    ingressClassName: {type: string}
                    gateway:
                      type: object
                      required: [name]
                      properties: {name: {type: string}, namespace: {type: string}}
