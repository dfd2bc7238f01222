description: In admission a rule knows who is writing
requester: {username: deployer, groups: [staff, robots]}
desired: {apiVersion: v1, kind: LimitRange, metadata: {name: range, annotations: {act: sign}}}
expect:
  decision: allow
  rules:
  - "guest: +metadata.annotations.author: \"deployer of staff,robots\" (it says who wrote it)"
