image:
  # `./dev package` builds the image under this name. Push it to a registry of yours, and name that here.
  repository: localhost/trimtab
  # The default is the chart's appVersion. A digest goes before the tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads, and the others stand by with warm caches.
replicas: 2

# Serve only the parents in these namespaces, which must exist. Empty is the whole cluster.
namespaces: []

# More RBAC rules for the host. A ClusterRole with the label trimtab.dev/aggregate-to-host: "true" does the same.
# A Bundle without an account can write whatever namespaced kind the host can, so add write verbs with care.
extraRules: []

admission:
  # Lets the rules that have `admission` act on what others write too. Read docs/security.md first.
  enabled: false

# The most requests that a replica has under way to the API server. One namespace's writes get half at most.
maxRequests: 128

logFormat: json
# Such as RUST_LOG or HTTPS_PROXY.
env: []

# The limit covers the child process that compiles a plugin, which takes about 400 MiB for a large one.
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}
# For pulled and compiled plugins.
cacheSize: 1Gi

podAnnotations: {}
priorityClassName: ""
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
