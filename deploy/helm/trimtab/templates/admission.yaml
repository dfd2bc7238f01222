{{- if (.Values.admission).enabled }}
{{- /* The host works out the same name from its namespaces. */}}
{{- $name := "trimtab-admission" }}
{{- with .Values.namespaces }}
{{- $name = printf "%s-%s" $name (sortAlpha . | join "," | sha256sum | trunc 12) }}
{{- end }}
{{- $role := printf "%s-admission" (include "trimtab.clusterName" .) }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.labels" . | nindent 4 }}
spec:
  selector: {{- include "trimtab.selector" . | nindent 4 }}
  ports:
    - {name: admission, port: 443, targetPort: admission}
---
# The host fills in these three. They belong to the release, so that uninstalling it removes them, and the host may not
# create them, so that one which is still stopping cannot bring them back.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.labels" . | nindent 4 }}
{{- range $kind := list "MutatingWebhookConfiguration" "ValidatingWebhookConfiguration" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  labels:
    {{- include "trimtab.labels" $ | nindent 4 }}
    trimtab.dev/admission: "true"
{{- end }}
{{- if dig "create" true (.Values.rbac | default dict) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels: {{- include "trimtab.labels" . | nindent 4 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [patch]
  # Marks a write in a Bundle's account's name as the host's own. Whoever has this right can get past every rule.
  - {apiGroups: [authentication.k8s.io], resources: [userextras/trimtab-host], verbs: [impersonate]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $role }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}], verbs: [get, list, watch, patch]}
{{- include "trimtab.binding" (dict "root" . "suffix" "admission" "role" $role) }}
{{- include "trimtab.binding" (dict "root" . "namespace" .Release.Namespace "suffix" "admission" "kind" "Role" "role" $role) }}
{{- end }}
{{- end }}
