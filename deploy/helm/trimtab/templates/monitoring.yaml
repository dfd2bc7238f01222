{{- $name := include "trimtab.name" . }}
{{- with (.Values.monitoring).serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .namespace | default $.Release.Namespace | quote }}
  labels: {{- include "trimtab.labelsWith" (dict "root" $ "more" .labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "trimtab.selector" $ | nindent 6 }}
  namespaceSelector: {matchNames: [{{ $.Release.Namespace | quote }}]}
  endpoints:
    - {{ pick . "interval" "scrapeTimeout" "relabelings" "metricRelabelings" | merge (dict "port" "metrics") | toJson }}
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
{{- $group := first ($.Files.Get "files/alerts.yaml" | replace "job=\"trimtab\"" $release | fromYaml).groups }}
{{- $without := .without | default list }}
spec:
  groups:
    - name: {{ $group.name }}
      rules:
        {{- range $group.rules }}
        {{- if not (has .alert $without) }}
        - {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- end }}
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
  annotations: {{ .annotations | default dict | toJson }}
data:
  trimtab.json: {{ $.Files.Get "files/dashboard.json" | toJson }}
{{- end }}
{{- end }}
