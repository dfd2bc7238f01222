description: With replicas set to always, the parent's count beats an autoscaler's
desired:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec: {replicas: 2}
live:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec: {replicas: 5}
objects:
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: web}
    spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
config: {replicas: always}
expect:
  decision: apply
  writes:
  - action: update Deployment web
    changes:
    - "spec.replicas: 5 -> 2"
