description: A rule may release what the policy would delete
live: {apiVersion: v1, kind: LimitRange, metadata: {name: range, annotations: {act: release}}}
expect:
  decision: release
  reason: "Precious: it stays"
  writes:
  - action: release LimitRange range
