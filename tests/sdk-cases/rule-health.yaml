description: A rule that passes may still judge health
desired: {apiVersion: v1, kind: LimitRange, metadata: {name: range, annotations: {act: pass}}}
live: {apiVersion: v1, kind: LimitRange, metadata: {name: range, annotations: {act: pass}, labels: {ill: "yes"}}}
expect:
  decision: apply
  problems:
  - "stalled Ill: rule guest: it has the label"
