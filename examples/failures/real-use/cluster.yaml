apiVersion: v1
kind: Node
metadata: {name: node-1}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Pod
metadata: {name: jvm-1, namespace: web}
spec:
  nodeName: node-1
  containers: [{name: main, image: example.com/jvm, resources: {requests: {memory: 8Gi}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: jvm-2, namespace: web}
spec:
  nodeName: node-1
  containers: [{name: main, image: example.com/jvm, resources: {requests: {memory: 8Gi}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: jvm-3, namespace: web}
spec:
  containers: [{name: main, image: example.com/jvm, resources: {requests: {memory: 8Gi}}}]
