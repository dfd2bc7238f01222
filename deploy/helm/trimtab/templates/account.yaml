{{- $name := include "trimtab.clusterName" . -}}
{{- if dig "create" true (.Values.serviceAccount | default dict) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "trimtab.account" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.labels" . | nindent 4 }}
  {{- with (.Values.serviceAccount).annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end }}

{{- if dig "create" true (.Values.rbac | default dict) }}
{{- /* Wherever the host serves parents. */}}
{{- range $namespace := .Values.namespaces | default (list "") }}
{{- include "trimtab.binding" (dict "root" $ "namespace" $namespace "suffix" "edit" "role" "edit") }}
{{- range $suffix := list "parents" "extended" "extra" }}
{{- include "trimtab.binding" (dict "root" $ "namespace" $namespace "suffix" $suffix "role" (printf "%s-%s" $name $suffix)) }}
{{- end }}
{{- end }}

{{- include "trimtab.binding" (dict "root" . "suffix" "cluster" "role" (printf "%s-cluster" $name)) }}
{{- include "trimtab.binding" (dict "root" . "namespace" .Release.Namespace "suffix" "home" "kind" "Role" "role" (printf "%s-home" $name)) }}
{{- end }}
