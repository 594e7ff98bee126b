apiVersion: v1
kind: ConfigMap
metadata:
  name: stowage
  namespace: {{ .Release.Namespace | quote }}
data:
  config.yaml: |
    {{- dict "rebalance" .Values.rebalance.settings "run" .Values.run.settings | toYaml | nindent 4 }}
