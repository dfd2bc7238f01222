description: Health comes from the standard conditions
desired:
  apiVersion: example.com/v1
  kind: Database
  metadata: {name: web}
  spec: {size: 1}
live:
  apiVersion: example.com/v1
  kind: Database
  metadata: {name: web}
  spec: {size: 1}
  status: {conditions: [{type: Stalled, status: "True", reason: DiskFull, message: the disk is full}]}
expect:
  decision: apply
  problems:
  - "stalled DiskFull: the disk is full"
