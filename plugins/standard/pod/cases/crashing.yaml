description: A Pod whose container keeps crashing has failed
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
    phase: Running
    containerStatuses: [{name: main, state: {waiting: {reason: CrashLoopBackOff, message: back-off 5m0s}}}]
expect:
  decision: apply
  writes:
  - action: update Pod web
    changes:
    - "+metadata.annotations: {\"trimtab.dev/run\":\"74d7422cf479f7be\"}"
