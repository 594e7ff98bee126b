# What `--add-nodes` may choose from: a Node for each type, with its price.
apiVersion: v1
kind: Node
metadata:
  name: cpu16
  labels: {node.kubernetes.io/instance-type: cpu16, stowage/price: "0.8"}
status:
  allocatable: {cpu: 16, memory: 64Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: cpu32
  labels: {node.kubernetes.io/instance-type: cpu32, stowage/price: "1.5"}
status:
  allocatable: {cpu: 32, memory: 128Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu4
  labels: {node.kubernetes.io/instance-type: gpu4, stowage/price: "13"}
spec:
  taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
status:
  allocatable: {cpu: 32, memory: 256Gi, nvidia.com/gpu: 4, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu8
  labels: {node.kubernetes.io/instance-type: gpu8, stowage/price: "24"}
spec:
  taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
status:
  allocatable: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 8, pods: 110}
