description: A higher live count stays while something else changes
desired:
  {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, minReadySeconds: 10}}
live:
  {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 5, minReadySeconds: 5}}
expect:
  decision: apply
  reason: "ScaledUp: the higher count stays"
  writes:
  - action: update Deployment web
    changes:
    - "spec.minReadySeconds: 5 -> 10"
