description: A new template is refused
desired:
  apiVersion: batch/v1
  kind: Job
  metadata: {name: web}
  spec: {template: {spec: {containers: [{name: run, image: "app:2"}]}}}
live:
  apiVersion: batch/v1
  kind: Job
  metadata: {name: web}
  spec: {template: {spec: {containers: [{name: run, image: "app:1"}]}}}
expect:
  decision: refuse
  problems:
  - "stalled RecreateRefused: spec.template cannot be changed in place; to delete the object and create it again, annotate the desired one trimtab.dev/recreate=allow"
