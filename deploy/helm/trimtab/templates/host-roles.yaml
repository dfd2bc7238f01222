{{- if dig "create" true (.Values.rbac | default dict) }}
{{- $name := include "trimtab.clusterName" . }}
# What the host needs beyond `edit`, wherever it serves parents.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-parents
  labels: {{- include "trimtab.labels" . | nindent 4 }}
rules:
  - {apiGroups: [trimtab.dev], resources: [bundles], verbs: [get, list, watch, patch]}
  - {apiGroups: [trimtab.dev], resources: [bundles/status], verbs: [patch]}
  - {apiGroups: [trimtab.dev], resources: [bundles/finalizers], verbs: [update]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate]}
  # A Bundle's account writes these, and the host watches them in its own name.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, list, watch]}
  # The standard policies leave a workload's count to a paused ScaledObject.
  - {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [get, list, watch]}
  # An audit's findings.
  - {apiGroups: [openreports.io], resources: [reports, clusterreports], verbs: [get, list, watch, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-cluster
  labels: {{- include "trimtab.labels" . | nindent 4 }}
rules:
  - {apiGroups: [trimtab.dev], resources: [plugins], verbs: [get, list, watch, patch]}
  - {apiGroups: [trimtab.dev], resources: [plugins/status], verbs: [patch]}
  # The Events of a Plugin go into the namespace `default`.
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # What scopes and the standard plugins read, and the cluster-scoped kinds that a Bundle with an account often has.
  - apiGroups: [""]
    resources: [namespaces, persistentvolumes]
    verbs: &read [get, list, watch]
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csidrivers], verbs: *read}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: *read}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: *read}
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: *read}
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: *read}
  - {apiGroups: [certificates.k8s.io], resources: [clustertrustbundles], verbs: *read}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: *read}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: *read}
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
    verbs: *read
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-home
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.labels" . | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, patch]}
  # Plugins, and the Secrets to pull them with.
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [get]}
---
# Operators extend this one.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-extended
  labels: {{- include "trimtab.labels" . | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {trimtab.dev/aggregate-to-host: "true"}
---
# Apart from the aggregated role, which the hosts of other releases share.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-extra
  labels: {{- include "trimtab.labels" . | nindent 4 }}
rules: {{ toJson .Values.extraRules }}
{{- end }}
