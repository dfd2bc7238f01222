{{- $signatures := include "trimtab.signatures" . -}}
{{- $onNode := .Values.hostNetwork | default false -}}
{{- $port := .Values.port | default 8080 | int -}}
{{- $admissionPort := (.Values.admission).port | default 8443 | int -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "trimtab.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimtab.labels" . | nindent 4 }}
  {{- with .Values.deploymentAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- pick .Values "replicas" "revisionHistoryLimit" | toYaml | nindent 2 }}
  selector:
    matchLabels: {{- include "trimtab.selector" . | nindent 6 }}
  strategy:
    {{- /* On a node's network, a new Pod needs the ports of an old one, and there may be no other node. */}}
    rollingUpdate: {{ ternary "{maxUnavailable: 1, maxSurge: 0}" "{maxUnavailable: 0, maxSurge: 1}" $onNode }}
  template:
    metadata:
      labels: {{- include "trimtab.labelsWith" (dict "root" . "more" .Values.podLabels) | nindent 8 }}
      {{- /* A host reads its keys once, so new ones need new Pods. */}}
      {{- $restart := ternary (dict "trimtab.dev/signatures" (sha256sum $signatures)) dict (ne $signatures "") }}
      annotations: {{- merge $restart (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "trimtab.account" . | quote }}
      enableServiceLinks: false
      {{- if $onNode }}
      hostNetwork: true
      {{- if not .Values.dnsPolicy }}
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- end }}
      {{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
      securityContext: {{- mergeOverwrite $restricted (.Values.podSecurityContext | default dict) | toYaml | nindent 8 }}
      containers:
        - name: trimtab
          {{- with .Values.image }}
          image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - run
            - --leader-elect
            - --listen=:{{ $port }}
            {{- if (.Values.admission).enabled }}
            - --admission-listen=:{{ $admissionPort }}
            {{- end }}
            {{- with .Values.maxRequests }}
            - --max-requests={{ . }}
            {{- end }}
            - --log-format={{ .Values.logFormat }}
            {{- range .Values.namespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- if $signatures }}
            - --signatures=/etc/trimtab/signatures/signatures.yaml
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          env:
            - {name: TRIMTAB_CACHE_DIR, value: /var/cache/trimtab}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ $port }}}
          {{- if (.Values.admission).enabled }}
            - {name: admission, containerPort: {{ $admissionPort }}}
          # The API server goes on sending requests until it hears that this Pod has left the Service.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          {{- end }}
          # The port opens once the standard plugins are loaded.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          {{- $confined := fromYaml "{allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}" }}
          securityContext: {{- mergeOverwrite $confined (.Values.securityContext | default dict) | toYaml | nindent 12 }}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/trimtab}
            {{- if $signatures }}
            - {name: signatures, mountPath: /etc/trimtab/signatures, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: cache
          emptyDir: {sizeLimit: {{ .Values.cacheSize | quote }}}
        {{- if $signatures }}
        - {name: signatures, configMap: {name: {{ include "trimtab.name" . }}-signatures}}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
      topologySpreadConstraints:
      {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
      {{- else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "trimtab.selector" . | nindent 14 }}
      {{- end }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "hostAliases" "dnsPolicy" "dnsConfig" "runtimeClassName" "terminationGracePeriodSeconds" }}
      {{- with $value }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
