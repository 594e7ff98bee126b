{{- if .Values.rebalance.enabled }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: stowage-rebalance
  namespace: {{ .Release.Namespace | quote }}
spec:
  schedule: {{ .Values.rebalance.schedule | quote }}
  suspend: {{ .Values.rebalance.suspend }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 600
  jobTemplate:
    spec:
      # A run that was killed is repeated at once, which clears what it left. One that gave an answer is not.
      backoffLimit: 2
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {operator: In, values: [1, 2, 3]}
      activeDeadlineSeconds: {{ int .Values.rebalance.activeDeadlineSeconds }}
      template:
        metadata:
          labels: {{- include "stowage.labels" "rebalance" | nindent 12 }}
          # The run may empty its own node, and should not go with it.
          {{- $stays := dict "cluster-autoscaler.kubernetes.io/safe-to-evict" "false" "karpenter.sh/do-not-disrupt" "true" }}
          annotations: {{ mergeOverwrite $stays .Values.podAnnotations | toJson }}
        spec:
          serviceAccountName: stowage-rebalance
          priorityClassName: {{ .Values.priorityClassName | quote }}
          restartPolicy: Never
          # Time to take moves back and remove the taints.
          terminationGracePeriodSeconds: 120
          {{- include "stowage.pod" . | nindent 10 }}
          containers:
            - args:
                - rebalance
                - --live
                - --config=/etc/stowage/config.yaml
                - --own-pod=$(NAMESPACE)/$(POD)
                {{- if .Values.rebalance.apply }}
                - --apply
                - --yes
                {{- end }}
              env:
                - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
                - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
              resources: {{ toJson .Values.rebalance.resources }}
              {{- include "stowage.container" . | nindent 14 }}
{{- end }}
