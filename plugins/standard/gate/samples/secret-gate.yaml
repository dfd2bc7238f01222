# A labelled Secret stays while Pods mount it.
source: {bundled: gate}
config:
  hold: {apiVersion: v1, kind: Secret, labelSelector: examples.trimtab.dev/protect=true}
  dependents:
    apiVersion: v1
    kind: Pod
    by:
      - field: /spec/volumes/*/secret/secretName
      - field: /spec/volumes/*/projected/sources/*/secret/name
  breakdownLabel: app
