description: A request reaches a Pod, and a plan has kept children, steps, Events and gauges
parent: {apiVersion: test.trimtab.dev/v1, kind: Stunt, metadata: {name: show}, spec: {act: operate}}
children:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: child}}
objects:
  - {apiVersion: v1, kind: Pod, metadata: {name: member}, status: {podIP: 10.0.0.1}}
  - {apiVersion: v1, kind: Secret, metadata: {name: tls}, stringData: {ca.crt: unused}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: default, deletionTimestamp: "2026-01-01T00:00:00Z"}}
http:
  - {method: PUT, url: "https://member:8008/role", peer: member, status: 204}
expect:
  events:
  - "Warning Promoted: it leads"
  gauges:
  - lag{pod=member} 1.5
  requests:
  - PUT https://member:8008/role to Pod member
  status: {isDoomed: true, reply: 204}
  writes:
  - action: patch Pod member
    changes:
    - "+metadata.labels: {\"role\":\"primary\"}"
