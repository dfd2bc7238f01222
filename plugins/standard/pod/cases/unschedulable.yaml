description: A Pod that no node takes is not ready
desired:
  apiVersion: v1
  kind: Pod
  metadata: {name: web}
  spec: {containers: [{name: main, image: "app:1"}]}
live:
  apiVersion: v1
  kind: Pod
  metadata: {name: web}
  spec: {containers: [{name: main, image: "app:1"}]}
  status:
    phase: Pending
    conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: 0/3 nodes are available}]
expect:
  decision: apply
  writes:
  - action: update Pod web
    changes:
    - "+metadata.annotations: {\"trimtab.dev/run\":\"74d7422cf479f7be\"}"
