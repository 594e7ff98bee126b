# A YuniKorn gang whose placeholders would get a memory limit of 10M.
apiVersion: batch/v1
kind: Job
metadata: {name: sleep, namespace: batch}
spec:
  parallelism: 15
  template:
    metadata:
      labels: {applicationId: sleep}
      annotations:
        yunikorn.apache.org/task-group-name: workers
        yunikorn.apache.org/task-groups: |
          [{"name": "workers", "minMember": 15, "minResource": {"cpu": "10m", "memory": "10M"}}]
    spec:
      schedulerName: yunikorn
      restartPolicy: Never
      containers:
      - name: main
        image: example.com/sleep
        resources:
          requests: {cpu: 10m, memory: 10M}
