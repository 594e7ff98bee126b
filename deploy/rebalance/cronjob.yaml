apiVersion: batch/v1
kind: CronJob
metadata:
  name: stowage-rebalance
spec:
  schedule: "17 * * * *"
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
      activeDeadlineSeconds: 3000
      template:
        metadata:
          labels:
            app.kubernetes.io/name: stowage
            app.kubernetes.io/component: rebalance
          # The run may empty its own node, and should not go with it.
          annotations:
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
            karpenter.sh/do-not-disrupt: "true"
        spec:
          serviceAccountName: stowage-rebalance
          restartPolicy: Never
          # Time to take moves back and remove the taints.
          terminationGracePeriodSeconds: 120
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: stowage
              image: stowage
              args: [rebalance, --live, --usage=metrics, --max-moves=50, --headroom=10, "--own-pod=$(NAMESPACE)/$(POD)"]
              env:
                - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
                - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
              resources:
                requests: {cpu: 500m, memory: 256Mi}
                limits: {memory: 2Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
