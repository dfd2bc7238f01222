{{- with include "trimtab.signatures" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "trimtab.name" $ }}-signatures
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "trimtab.labels" $ | nindent 4 }}
data:
  signatures.yaml: {{ toJson . }}
{{- end }}
