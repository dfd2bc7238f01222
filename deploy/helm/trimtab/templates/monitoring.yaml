{{- $name := include "trimtab.name" . }}
{{- with (.Values.monitoring).serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "trimtab.labelsWith" (dict "root" $ "more" .labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "trimtab.selector" $ | nindent 6 }}
  endpoints:
    - port: metrics
      {{- with .interval }}
      interval: {{ . | quote }}
      {{- end }}
{{- end }}
{{- end }}

{{- with (.Values.monitoring).alerts }}
{{- if .enabled }}
{{- $release := printf "job=%q, namespace=%q" (.job | default $name) $.Release.Namespace }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "trimtab.labelsWith" (dict "root" $ "more" .labels) | nindent 4 }}
spec: {{- $.Files.Get "files/alerts.yaml" | replace "job=\"trimtab\"" $release | nindent 2 }}
{{- end }}
{{- end }}

{{- with (.Values.monitoring).dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "trimtab.labelsWith" (dict "root" $ "more" .labels) | nindent 4 }}
data:
  trimtab.json: {{ $.Files.Get "files/dashboard.json" | toJson }}
{{- end }}
{{- end }}
