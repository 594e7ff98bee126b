# A Kueue queue with a quota of 8 CPUs, and two Jobs that ask for 6 and for 20.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: standard}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: data}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu]
    flavors:
    - name: standard
      resources: [{name: cpu, nominalQuota: 8}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: main, namespace: data}
spec: {clusterQueue: data}
---
apiVersion: batch/v1
kind: Job
metadata: {name: daily, namespace: data, labels: {kueue.x-k8s.io/queue-name: main}}
spec:
  parallelism: 3
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: example.com/etl, resources: {requests: {cpu: 2}}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: backfill, namespace: data, labels: {kueue.x-k8s.io/queue-name: main}}
spec:
  parallelism: 10
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: example.com/etl, resources: {requests: {cpu: 2}}}]
