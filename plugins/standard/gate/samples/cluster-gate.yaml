# A Cluster stays until its Desires are gone. The two kinds are in ../sample-crds.yaml.
source: {bundled: gate}
config:
  hold: {apiVersion: examples.trimtab.dev/v1alpha1, kind: Cluster}
  dependents:
    apiVersion: examples.trimtab.dev/v1alpha1
    kind: Desire
    by:
      - label: examples.trimtab.dev/cluster
  breakdownLabel: examples.trimtab.dev/controller
  deadline: 1h
  writeStatus: true
