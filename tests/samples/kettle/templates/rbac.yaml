apiVersion: v1
kind: ServiceAccount
metadata: {name: kettle}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kettle}
rules:
  - {apiGroups: [kettle.example], resources: [kettlery], verbs: [get, list, watch]}
  {{- if gt (int .Values.version) 1 }}
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kettle}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kettle}
subjects:
  - {kind: ServiceAccount, name: kettle, namespace: {{ .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kettle-auth-reader, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
  - {kind: ServiceAccount, name: kettle, namespace: {{ .Release.Namespace }}}
