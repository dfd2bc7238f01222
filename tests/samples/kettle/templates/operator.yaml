apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: kettle}
webhooks:
  - name: kettles.kettle.example
    clientConfig:
      service: {name: kettle, namespace: {{ .Release.Namespace }}}
    rules:
      - {apiGroups: [kettle.example], apiVersions: [v1], resources: [kettlery], operations: [CREATE]}
    admissionReviewVersions: [v1]
    sideEffects: None
---
apiVersion: kettle.example/v1
kind: Kettle
metadata: {name: first}
spec: {litres: {{ .Values.version }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kettle}
spec:
  selector:
    matchLabels: {app: kettle}
  template:
    metadata:
      labels: {app: kettle}
    spec:
      serviceAccountName: kettle
      containers:
        - {name: operator, image: "registry.example/kettle:{{ .Values.version }}"}
      volumes:
        - {name: tls, secret: {secretName: kettle-tls}}
---
apiVersion: v1
kind: Service
metadata: {name: kettle}
spec:
  selector: {app: kettle}
  ports: [{port: 443}]
---
apiVersion: v1
kind: Secret
metadata: {name: kettle}
stringData: {version: "{{ .Values.version }}"}
{{- if .Values.metrics }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: kettle-metrics}
spec:
  podSelector: {}
{{- end }}
