{{- if dig "enabled" true (.Values.podDisruptionBudget | default dict) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "trimtab.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.labels" . | nindent 4 }}
spec:
  {{- pick (.Values.podDisruptionBudget | default dict) "minAvailable" "maxUnavailable" | default (dict "maxUnavailable" 1) | toYaml | nindent 2 }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "trimtab.selector" . | nindent 6 }}
{{- end }}
