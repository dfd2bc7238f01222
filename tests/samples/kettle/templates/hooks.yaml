{{- $always := "pre-install,pre-upgrade,post-install,post-upgrade" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kettle-certificate
  annotations: {helm.sh/hook: "{{ $always }}"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kettle-certificate
  annotations: {helm.sh/hook: "{{ $always }}"}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kettle-certificate
  annotations: {helm.sh/hook: "{{ $always }}"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kettle-certificate}
subjects:
  - {kind: ServiceAccount, name: kettle-certificate}
{{- range $name, $hook := dict "certificate" "pre-install,pre-upgrade" "inject" "post-install,post-upgrade" "farewell" "pre-delete" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: kettle-{{ $name }}
  annotations: {helm.sh/hook: "{{ $hook }}", helm.sh/hook-delete-policy: hook-succeeded}
spec:
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: kettle-certificate
      containers:
        - name: main
          image: {{ if eq $name "certificate" }}{{ $.Values.certificateImage }}{{ else }}registry.example/{{ $name }}:{{ $.Values.version }}{{ end }}
{{- end }}
