# For scraping /metrics. It is headless, since each replica has numbers of its own.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "trimtab.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "trimtab.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: http}
