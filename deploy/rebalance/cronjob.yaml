apiVersion: batch/v1
kind: CronJob
metadata:
  name: stowage-rebalance
spec:
  schedule: "17 * * * *"
  # Two runs would remove each other's taints.
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 600
  jobTemplate:
    spec:
      # A run that stopped is not repeated: the next one plans afresh.
      backoffLimit: 0
      activeDeadlineSeconds: 3000
      template:
        metadata:
          labels:
            app.kubernetes.io/name: stowage
            app.kubernetes.io/component: rebalance
        spec:
          serviceAccountName: stowage-rebalance
          restartPolicy: Never
          # Time to remove the taints.
          terminationGracePeriodSeconds: 120
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: stowage
              image: stowage
              args: [rebalance, --live, --usage=metrics, --max-moves=50, "--own-pod=$(NAMESPACE)/$(POD)"]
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
