apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: plugins.trimtab.dev
spec:
  group: trimtab.dev
  scope: Cluster
  names: {kind: Plugin, plural: plugins, singular: plugin, categories: [trimtab]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Kinds, type: string, jsonPath: .status.active.kinds.summary}
        - {name: Version, type: string, jsonPath: .status.active.version}
        - {name: Candidate, type: string, jsonPath: .status.candidate.mode}
        - {name: Agreed, type: integer, jsonPath: .status.candidate.agreed}
        - {name: Differed, type: integer, jsonPath: .status.candidate.differed}
        - {name: Failed, type: integer, jsonPath: .status.candidate.failed}
        - {name: Digest, type: string, priority: 1, jsonPath: .status.active.digest}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A WebAssembly plugin that every Trimtab host in the cluster runs.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
            spec:
              type: object
              required: [source]
              properties:
                source: &source
                  description: Where the component comes from. It is looked up when this field changes, and then pinned.
                  type: object
                  x-kubernetes-validations:
                    - rule: "[has(self.oci), has(self.configMap), has(self.bundled)].filter(x, x).size() == 1"
                      message: needs exactly one of oci, configMap and bundled
                    - rule: "has(self.oci) || !(has(self.pullSecret) || has(self.ca) || has(self.plainHttp))"
                      message: pullSecret, ca and plainHttp go with oci
                    - rule: "!(has(self.bundled) && has(self.digest))"
                      message: a bundled plugin changes with the host, and takes no digest
                  properties:
                    oci:
                      description: A Wasm artifact, by tag or digest.
                      type: string
                      minLength: 1
                    configMap:
                      description: A ConfigMap with the key plugin.wasm.
                      type: object
                      required: [namespace, name]
                      properties:
                        namespace: {type: string, minLength: 1, maxLength: 63}
                        name: {type: string, minLength: 1, maxLength: 253}
                    bundled:
                      description: The name of a plugin that comes with the host.
                      type: string
                      minLength: 1
                    digest:
                      description: The digest that the component must have, as `trimtab plugin inspect` shows it.
                      type: string
                      pattern: '^sha256:[0-9a-f]{64}$'
                    pullSecret:
                      description: A Secret of type kubernetes.io/dockerconfigjson.
                      type: object
                      required: [namespace, name]
                      properties:
                        namespace: {type: string, minLength: 1, maxLength: 63}
                        name: {type: string, minLength: 1, maxLength: 253}
                    ca:
                      description: The PEM certificate to trust the registry by, in place of the usual roots.
                      type: string
                    plainHttp:
                      description: Speak HTTP without TLS.
                      type: boolean
                config: &config
                  description: Checked against the plugin's own schema.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                scope: &scope
                  description: The objects that it serves. These are children for a policy, and parents for a controller.
                  type: object
                  properties:
                    namespaceSelector: &selector
                      type: object
                      properties:
                        matchLabels:
                          type: object
                          additionalProperties: {type: string}
                        matchExpressions:
                          type: array
                          items:
                            type: object
                            required: [key, operator]
                            properties:
                              key: {type: string}
                              operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                              values: &strings {type: array, items: {type: string}}
                    selector: *selector
                grants: &grants
                  description: What it may read, write and call. Without this field, only a bundled plugin has any access.
                  type: array
                  items:
                    type: object
                    properties:
                      apiGroups: *strings
                      kinds: *strings
                      verbs:
                        type: array
                        items: {type: string, enum: [read, manage, hold, patch, evict, delete]}
                      scope:
                        description: Namespace, the default, is that of the object that a call is about.
                        type: string
                        enum: [Namespace, Cluster]
                      namespaces: *strings
                      origins:
                        type: array
                        items: {type: string, pattern: '^https?://[^/]+/?$'}
                limits:
                  description: For each call.
                  type: object
                  properties:
                    memory: {type: string, pattern: '^[0-9]+(Ki|Mi|Gi|k|M|G)?$'}
                    timeout: {type: string, pattern: '^([0-9]+(\.[0-9]+)?(ms|s|m))+$'}
                candidate:
                  description: A version on trial. Its config and grants default to the Plugin's own.
                  type: object
                  required: [source]
                  x-kubernetes-validations:
                    - rule: "(self.mode == 'Canary') == has(self.scope)"
                      message: a Canary needs a scope, and a Shadow takes none
                  properties:
                    source: *source
                    mode:
                      description: A Shadow sees every object and writes nothing. A Canary acts on those in its scope.
                      type: string
                      enum: [Shadow, Canary]
                      default: Shadow
                    scope: *scope
                    config: *config
                    grants: *grants
            status:
              type: object
              default: {observedGeneration: -1}
              properties:
                observedGeneration: {type: integer, format: int64}
                active:
                  description: What every host runs. It has the source, digest, config, grants and kinds.
                  <<: &open {type: object, x-kubernetes-preserve-unknown-fields: true}
                previous:
                  description: What ran before, and comes back in a rollback.
                  <<: *open
                candidate:
                  description: The candidate's digest, and the objects that it agreed on, differed on and failed on.
                  <<: *open
                rolledBack:
                  description: The version that was rolled back. It is not tried again while the spec asks for it.
                  <<: *open
                hosts:
                  description: What each set of hosts reports, by the name of its Lease.
                  <<: *open
                conditions:
                  description: Ready, and CandidateReady while there is a candidate.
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
