apiVersion: v1
kind: Pod
metadata: {name: worker, namespace: data}
spec:
  containers:
  - name: main
    image: example.com/worker
    resources:
      requests: {cpu: 2, memory: 4Gi}
