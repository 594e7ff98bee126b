# Three jobs that have not been submitted yet. The last one is too large.
apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: ml}
spec:
  parallelism: 3
  template:
    spec:
      restartPolicy: Never
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
      - name: main
        image: example.com/train
        resources:
          requests: {cpu: 16, memory: 128Gi}
          limits: {nvidia.com/gpu: 4}
---
apiVersion: batch/v1
kind: Job
metadata: {name: etl, namespace: data}
spec:
  parallelism: 6
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: example.com/etl
        resources:
          requests: {cpu: 5, memory: 8Gi}
---
apiVersion: batch/v1
kind: Job
metadata: {name: index, namespace: data}
spec:
  parallelism: 1
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: example.com/index
        resources:
          requests: {cpu: 24, memory: 12Gi}
