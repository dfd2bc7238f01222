apiVersion: examples.trimtab.dev/v1alpha1
kind: MetricsCluster
metadata:
  name: metrics
spec:
  image: registry.example/metrics:1
  scrape: false # the default is true, which needs the Prometheus Operator's ServiceMonitor kind
  storage: {replicas: 2, size: 10Gi, backup: true}
  select: {replicas: 1}
  insert: {replicas: 1}
  expose: {host: metrics.example.com} # add `gateway: {name: public}` for an HTTPRoute
