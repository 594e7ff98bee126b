apiVersion: v1
kind: Node
metadata: {name: gpu-1}
status:
  capacity: {cpu: 64, memory: 480Gi, nvidia.com/gpu: 8, ephemeral-storage: 104806400Ki, pods: 250}
  allocatable: {cpu: 63, memory: 470Gi, nvidia.com/gpu: 8, ephemeral-storage: 94325760Ki, pods: 250}
  nodeInfo: {containerRuntimeVersion: "cri-o://1.14.11"}
