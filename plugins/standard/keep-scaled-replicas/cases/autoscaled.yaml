description: Another tool's write keeps the autoscaler's count
requester: {username: helm}
desired: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}
live: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 6}}
objects:
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: web}
    spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
expect:
  decision: allow
  rules:
  - "keep-scaled-replicas: spec.replicas: 2 -> 6 (the autoscaler web decides the replicas)"
