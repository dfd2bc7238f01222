description: An amendment goes on to the policy
desired: {apiVersion: v1, kind: LimitRange, metadata: {name: range, annotations: {act: sign}}}
live: {apiVersion: v1, kind: LimitRange, metadata: {name: range, annotations: {act: sign}}}
expect:
  decision: apply
  rules:
  - "guest: +metadata.annotations.author: \"a parent\" (it says who wrote it)"
  writes:
  - action: update LimitRange range
    changes:
    - "+metadata.annotations.author: \"a parent\""
