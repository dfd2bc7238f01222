{{- define "trimtab.name" -}}
{{- if contains "trimtab" .Release.Name }}{{ .Release.Name }}{{ else }}{{ .Release.Name }}-trimtab{{ end }}
{{- end }}

{{- define "trimtab.selector" -}}
app.kubernetes.io/name: trimtab
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "trimtab.labels" -}}
{{ include "trimtab.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Gives the host a role: in `namespace`, or without one in the whole cluster. */}}
{{- define "trimtab.binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ include "trimtab.name" .root }}-{{ .suffix }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "trimtab.labels" .root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind | default "ClusterRole" }}, name: {{ .role }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ .root.Release.Namespace | quote }}, name: {{ include "trimtab.name" .root }}}
{{- end }}
