description: A Deployment with several Pods gets a budget
parent:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, labels: {example.com/budget: "true"}}
  spec: {replicas: 3, selector: {matchLabels: {app: web}}}
expect:
  writes:
  - action: create PodDisruptionBudget web
    object:
      apiVersion: policy/v1
      kind: PodDisruptionBudget
      metadata: {name: web, namespace: default}
      spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
