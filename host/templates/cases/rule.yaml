description: A count of one is raised
desired: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1}}
live: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1}}
expect:
  decision: apply
  rules:
  - "my-plugin: spec.replicas: 1 -> 2"
  writes:
  - action: update Deployment web
    changes:
    - "spec.replicas: 1 -> 2"
