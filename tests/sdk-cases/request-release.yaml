description: In admission a release denies the delete
requester: {username: deployer, groups: [staff, robots]}
live: {apiVersion: v1, kind: LimitRange, metadata: {name: range, annotations: {act: release}}}
expect:
  decision: deny
  reason: "Kept: rule guest: it stays"
