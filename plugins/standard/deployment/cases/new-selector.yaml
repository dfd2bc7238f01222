description: A new selector is refused
desired:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec: {selector: {matchLabels: {app: new}}}
live:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec: {selector: {matchLabels: {app: old}}}
expect:
  decision: refuse
  problems:
  - "stalled RecreateRefused: spec.selector cannot be changed in place; to delete the object and create it again, annotate the desired one trimtab.dev/recreate=allow"
