# Ten thousand pods that no node of ../cluster.yaml takes.
apiVersion: batch/v1
kind: Job
metadata: {name: flood, namespace: batch}
spec:
  parallelism: 10000
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: example.com/flood
        resources:
          requests: {cpu: 1, memory: 96Gi}
