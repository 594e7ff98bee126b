apiVersion: batch/v1
kind: Job
metadata:
  name: stowage-bench
spec:
  completionMode: Indexed
  # The number after the slash in --shard must be the same.
  completions: 8
  parallelism: 8
  # A pod that is started again resumes from its results file.
  backoffLimit: 16
  template:
    metadata:
      labels:
        app.kubernetes.io/name: stowage
        app.kubernetes.io/component: bench
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
        fsGroup: 65532
      containers:
        - name: stowage
          image: stowage
          args:
            - bench
            - /data/instances
            - --shard=$(JOB_COMPLETION_INDEX)/8
            - --resume
            - --threads=1
            - --output=/data/results-$(JOB_COMPLETION_INDEX).csv
          # A whole core each keeps the times comparable.
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "1", memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: stowage-bench}
