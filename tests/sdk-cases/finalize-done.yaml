description: A teardown with nothing left lets the finalizer go
finalizer: true
parent: {apiVersion: test.trimtab.dev/v1, kind: Stunt, metadata: {name: show, deletionTimestamp: "2026-01-01T00:00:00Z"}, spec: {act: ""}}
expect: {}
