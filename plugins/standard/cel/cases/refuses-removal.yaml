description: Only an administrator may delete the ledger
config:
  kinds: [{kind: ConfigMap}]
  refuseRemoval:
    - when: "live.metadata.name == 'ledger' && (requester == null || !('admins' in requester.groups))"
      message: it holds the books
requester: {username: intern, groups: [staff]}
live: {apiVersion: v1, kind: ConfigMap, metadata: {name: ledger}}
expect:
  decision: deny
  reason: "Refused: rule cel: it holds the books"
