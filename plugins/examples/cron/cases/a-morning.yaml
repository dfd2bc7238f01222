description: A run starts at its local time, and once only
now: 2026-07-01T04:00:00Z
parent:
  apiVersion: examples.trimtab.dev/v1
  kind: Cron
  metadata: {name: report, creationTimestamp: "2026-06-01T00:00:00Z"}
  spec:
    schedule: 30 6 * * *
    timeZone: Europe/Paris
    historyLimit: 0
    job: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "report:1"}]}}}
rounds:
  - description: it is too early
  - description: it is time
    after: 30m
    settle: true
  - description: the Job ends, and leaves no history
    after: 1m
    settle: true
    objects:
      - {apiVersion: batch/v1, kind: Job, metadata: {name: report-1782880200}, status: {conditions: [{type: Failed, status: "True"}]}}
expect:
- at: it is too early
  recheckAfter: 30m
  status:
    active: 0
- at: it is time
  memo: "1782880200"
  recheckAfter: 24h
  status:
    active: 1
    lastScheduleTime: "2026-07-01T04:30:00Z"
  writes:
  - action: create Job report-1782880200
    object:
      apiVersion: batch/v1
      kind: Job
      metadata:
        annotations:
          trimtab.dev/health: ignore
          trimtab.dev/run: 6256d38a6dabffca
        name: report-1782880200
        namespace: default
      spec:
        template:
          spec:
            containers:
            - image: report:1
              name: main
            restartPolicy: Never
- at: the Job ends, and leaves no history
  memo: "1782880200"
  recheckAfter: 23h 59m
  status:
    active: 0
    lastScheduleTime: "2026-07-01T04:30:00Z"
  writes:
  - action: delete Job report-1782880200
