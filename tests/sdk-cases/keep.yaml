description: A decision carries its memo and recheck, and health follows the conditions
desired: {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, annotations: {act: keep}}}
live:
  {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}, status: {conditions: [{type: Ready, status: "False"}]}}
expect:
  decision: keep
  memo: kept
  problems:
  - "waiting Ready: Ready is False"
  recheckAfter: 30s
