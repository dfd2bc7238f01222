# `helm template` makes these up.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-cluster
data:
  version: {{ .Capabilities.KubeVersion.Version }}
  hasBundles: {{ .Capabilities.APIVersions.Has "trimtab.dev/v1alpha1" | quote }}
