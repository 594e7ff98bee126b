apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: 4, memory: 8Gi, pods: 9}}}
- {apiVersion: v1, kind: Node, metadata: {name: n2}, status: {allocatable: {cpu: 2, memory: 8Gi, pods: 9}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: idle, namespace: web, uid: u-1}
  spec: {nodeName: n1, containers: [{name: c, resources: {requests: {cpu: 4}}}]}
- apiVersion: v1
  kind: Pod
  metadata: {name: api, namespace: web, uid: u-2}
  spec: {nodeName: n2, containers: [{name: c, resources: {requests: {cpu: 1}}}]}
- apiVersion: v1
  kind: Pod
  metadata: {name: urgent, namespace: web, uid: u-3}
  spec: {priority: 9, containers: [{name: c, resources: {requests: {cpu: 3}}}]}
- apiVersion: v1
  kind: Pod
  metadata: {name: huge, namespace: ml}
  spec: {containers: [{name: c, resources: {requests: {cpu: 99}}}]}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: eval, namespace: ml}
  spec: {template: {spec: {containers: [{name: c, resources: {limits: {nvidia.com/gpu: 1}}}]}}}
