description: A missing source prunes nothing
parent:
  apiVersion: trimtab.dev/v1alpha1
  kind: Bundle
  metadata: {name: shop}
  spec: {resourcesFrom: [{secretName: more}]}
children:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
expect:
  problems:
  - "stalled SourceMissing: plugin bundle: resourcesFrom: Secret more does not exist"
