image:
  # `./dev install` sets these. `./dev package` builds the image under this name, for you to push to a registry.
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
  # The API server must be able to reach this port on the Pods. See "Managed clouds" in docs/admission.md.
  port: 8443

# Puts the Pods on their nodes' network, for an API server that cannot reach Pods. Each replica then needs a node of its own.
hostNetwork: false
# For probes and metrics.
port: 8080

# With any entry in `registries`, the host runs only the Plugins that one of these keys has signed.
signatures:
  registries: []
  # - prefix: registry.example/policies
  #   publicKeys: ["-----BEGIN PUBLIC KEY-----\n..."]
  # Lets unsigned plugins in ConfigMaps run all the same, as `trimtab plugin load` makes them.
  allowConfigMaps: false

# The first two need the Prometheus Operator's CRDs. Their `labels` are for its selectors.
monitoring:
  # It also takes `namespace`, `scrapeTimeout`, `relabelings` and `metricRelabelings`.
  serviceMonitor: {enabled: false, interval: 30s, labels: {}}
  # `job` is the label that your scrapes have. The default is the ServiceMonitor's. `without` names alerts to leave out.
  alerts: {enabled: false, job: "", labels: {}, without: []}
  # A ConfigMap for Grafana's sidecar.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}, annotations: {}}

# The most requests that a replica has under way to the API server. One namespace's writes get half at most.
maxRequests: 128

logFormat: json
# Such as RUST_LOG, HTTPS_PROXY or SSL_CERT_FILE.
env: []
envFrom: []
extraArgs: []
extraVolumes: []
extraVolumeMounts: []

# The limit covers the child process that compiles a plugin, which takes about 400 MiB for a large one.
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}
# For pulled and compiled plugins.
cacheSize: 1Gi

# Both are laid over the restricted Pod Security profile. On OpenShift, set the user and the group to null.
podSecurityContext: {runAsUser: 65532, runAsGroup: 65532}
securityContext: {}

nameOverride: ""
fullnameOverride: ""
serviceAccount: {create: true, name: "", annotations: {}}
# Without them, bind the account to roles of your own.
rbac: {create: true}
# By default one Pod may be unavailable. It takes `minAvailable` or `maxUnavailable`.
podDisruptionBudget: {enabled: true}
commonLabels: {}
deploymentAnnotations: {}
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
# The default spreads the replicas over nodes.
topologySpreadConstraints: []
hostAliases: []
dnsPolicy: ""
dnsConfig: {}
runtimeClassName: ""
terminationGracePeriodSeconds: 30
revisionHistoryLimit: 10
# More manifests, such as a NetworkPolicy or Plugins. They are templates.
extraObjects: []
