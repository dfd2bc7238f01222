apiVersion: examples.trimtab.dev/v1
kind: Cron
metadata: {name: report}
spec:
  schedule: 30 6 * * MON-FRI
  timeZone: Europe/Paris
  concurrencyPolicy: Forbid
  job:
    backoffLimit: 0
    template:
      spec:
        restartPolicy: Never
        containers: [{name: main, image: "example.com/report:1"}]
