description: Every question reaches the host, and every field of the plan comes back
config: {seats: 2}
memo: earlier
finalizer: true
parent:
  apiVersion: test.trimtab.dev/v1
  kind: Stunt
  metadata: {name: show}
  spec:
    act: look
    children: [{apiVersion: v1, kind: ConfigMap, metadata: {name: child}, data: {key: new}}]
children:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: child}, data: {key: old}}
objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: near, labels: {shown: "true"}}, data: {key: "1"}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: other-value, labels: {shown: "true"}}, data: {key: "2"}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: unlabelled}, data: {key: "1"}}
http:
  - {method: GET, url: "https://api.example.com/seats", status: 200, body: '{"free": 7}'}
expect:
  finalizer: true
  holds:
  - ConfigMap near
  memo: later
  problems:
  - "waiting Looking: not done"
  recheckAfter: 30s
  requests:
  - GET https://api.example.com/seats
  status:
    absent: true
    children:
    - child ready
    config:
      seats: 2
    got: "1"
    holding: true
    listed:
    - near
    memo: earlier
    parent: Stunt
    parsed: ConfigMap
    random: 3
    reply:
    - 200
    - free: 7
    year: 2026
  writes:
  - action: record Stunt show
    changes:
    - "+spec.seen: true"
  - action: hold ConfigMap near
  - action: update ConfigMap child
    changes:
    - "data.key: \"old\" -> \"new\""
