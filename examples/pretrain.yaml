# Four workers of four GPUs. cluster.yaml has 16 GPUs free, but room for only three workers.
apiVersion: batch/v1
kind: Job
metadata: {name: pretrain, namespace: ml}
spec:
  parallelism: 4
  template:
    spec:
      restartPolicy: Never
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
      - name: main
        image: example.com/pretrain
        resources:
          requests: {cpu: 16, memory: 128Gi}
          limits: {nvidia.com/gpu: 4}
