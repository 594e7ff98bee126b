{{- if .Values.run.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stowage
  namespace: {{ .Release.Namespace | quote }}
spec:
  replicas: {{ int .Values.run.replicas }}
  selector:
    matchLabels: {{- include "stowage.labels" "run" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "stowage.labels" "run" | nindent 8 }}
      # The settings are read at the start, so a change must restart the pods.
      annotations: {{ merge (dict "checksum/settings" (toJson .Values.run.settings | sha256sum)) .Values.podAnnotations | toJson }}
    spec:
      serviceAccountName: stowage-run
      priorityClassName: {{ .Values.priorityClassName | default "stowage-run" | quote }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "stowage.labels" "run" | nindent 14 }}
      {{- include "stowage.pod" . | nindent 6 }}
      containers:
        - args: [run, --config=/etc/stowage/config.yaml, "--listen=0.0.0.0:9470"]
          ports:
            - {name: metrics, containerPort: 9470}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          resources: {{ toJson .Values.run.resources }}
          {{- include "stowage.container" . | nindent 10 }}
{{- end }}
