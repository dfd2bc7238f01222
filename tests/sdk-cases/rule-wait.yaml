description: A wait ends the chain, and carries its recheck
desired: {apiVersion: v1, kind: LimitRange, metadata: {name: range, annotations: {act: wait}}}
expect:
  decision: wait
  problems:
  - "waiting Early: rule guest: not yet"
  recheckAfter: 30s
