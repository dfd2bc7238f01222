{{- define "trimtab.name" -}}
{{- $chart := .Values.nameOverride | default "trimtab" }}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $chart) (contains $chart .Release.Name) }}
{{- .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* For what lies outside the release's namespace, where a release of the same name from another could collide. */}}
{{- define "trimtab.clusterName" -}}
{{- include "trimtab.name" . }}{{ if ne .Release.Namespace "trimtab-system" }}.{{ .Release.Namespace }}{{ end }}
{{- end }}

{{- define "trimtab.account" -}}
{{- (.Values.serviceAccount).name | default (include "trimtab.name" .) }}
{{- end }}

{{- define "trimtab.selector" -}}
app.kubernetes.io/name: trimtab
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "trimtab.labels" -}}
{{- $own := dict "app.kubernetes.io/version" .Chart.AppVersion "app.kubernetes.io/managed-by" .Release.Service }}
{{- merge (include "trimtab.selector" . | fromYaml) $own (.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{/* The usual labels, and those in `more`. */}}
{{- define "trimtab.labelsWith" -}}
{{- merge (include "trimtab.labels" .root | fromYaml) (.more | default dict) | toYaml }}
{{- end }}

{{/* The file for --signatures, or nothing. */}}
{{- define "trimtab.signatures" -}}
{{- with .Values.signatures }}
{{- if .registries }}{{ toYaml . }}{{ end }}
{{- end }}
{{- end }}

{{/* Gives the host a role: in `namespace`, or without one in the whole cluster. */}}
{{- define "trimtab.binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ include "trimtab.clusterName" .root }}-{{ .suffix }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "trimtab.labels" .root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind | default "ClusterRole" }}, name: {{ .role }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ .root.Release.Namespace | quote }}, name: {{ include "trimtab.account" .root | quote }}}
{{- end }}
