apiVersion: v1
kind: Pod
metadata: {name: agent, namespace: kube-system}
spec:
  nodeName: gpu-1
  containers: [{name: main, image: example.com/agent}]
---
# It requests no storage, and its image unpacks to 4.6 GB.
apiVersion: v1
kind: Pod
metadata: {name: train, namespace: ml}
spec:
  containers:
  - {name: main, image: "example.com/train:2", resources: {limits: {nvidia.com/gpu: 1}}}
