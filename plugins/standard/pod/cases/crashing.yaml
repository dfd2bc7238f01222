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
