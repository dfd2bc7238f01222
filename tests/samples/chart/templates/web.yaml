apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {app.kubernetes.io/managed-by: {{ .Release.Service }}}
spec:
  replicas: 2
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      annotations:
        checksum/cluster: {{ include (print .Template.BasePath "/cluster.yaml") . | sha256sum }}
    spec:
      containers:
        - name: web
          image: registry.example/guestbook:1
          resources:
            requests: {cpu: 1000m, memory: 1024Mi}
          envFrom:
            - secretRef: {name: {{ .Release.Name }}}
          {{- if .Values.debug }}
          env:
            - {name: DEBUG, value: "1"}
          {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {app: {{ .Release.Name }}}
  ports: [{port: 80}]
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  password: sample
  {{- if .Values.debug }}
  debugToken: sample
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-entries
  annotations: {helm.sh/resource-policy: keep}
data: {first: hello}
