apiVersion: batch/v1
kind: Job
metadata: {name: tiny, namespace: batch}
spec:
  parallelism: 12
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: example.com/tiny
        resources:
          requests: {cpu: 100m, memory: 50M}
