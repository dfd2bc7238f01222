description: The parent's count undoes scaling by hand
desired:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec: {replicas: 2}
live:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec: {replicas: 3}
expect:
  decision: apply
  writes:
  - action: update Deployment web
    changes:
    - "spec.replicas: 3 -> 2"
