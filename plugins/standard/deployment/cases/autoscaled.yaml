description: An autoscaler's count stays while something else changes
desired:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec: {replicas: 2, minReadySeconds: 10}
live:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec: {replicas: 5, minReadySeconds: 5}
objects:
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: web}
    spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
expect:
  decision: apply
  reason: "Autoscaled: an autoscaler decides the replicas"
  writes:
  - action: update Deployment web
    changes:
    - "spec.minReadySeconds: 5 -> 10"
