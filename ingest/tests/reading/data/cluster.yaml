# The source of cluster-v1.snap. Neither file may change.
kind: Node
metadata: {name: n1, labels: {zone: a}}
spec: {taints: [{key: gpu, effect: NoSchedule}]}
status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110, nvidia.com/gpu: 2}}
---
kind: List
metadata: {continue: token}
items:
- kind: Pod
  metadata:
    name: web-7d9-x
    namespace: shop
    uid: 5c1e
    creationTimestamp: "2026-03-01T12:00:00Z"
    deletionTimestamp: "2026-03-01T13:00:00Z"
    ownerReferences: [{kind: ReplicaSet, name: web-7d9, controller: true}]
  spec:
    nodeName: n1
    containers: [{image: nginx, env: [{name: TOKEN, value: hunter2}], resources: {limits: {cpu: 500m}}}]
- {kind: Pod, metadata: {name: done}, spec: {nodeName: n1}, status: {phase: Succeeded}}
- {kind: Pod, metadata: {name: wanted, namespace: shop}, spec: {containers: [{}]}}
- kind: CronJob
  metadata: {name: nightly, uid: 77aa}
  spec: {jobTemplate: {spec: {template: {spec: {containers: [{args: [hunter2]}]}}}}}
- {kind: Secret, metadata: {name: keys}, stringData: {token: hunter2}}
- kind: LimitRange
  metadata: {name: sane, namespace: shop}
  spec: {limits: [{type: Container, default: {memory: 1Gi}}]}
---
nodeID: n2
capacity: {vcore: 4000, pods: 12}
occupied: {vcore: 250}
allocations: [{allocationKey: k1, resource: {vcore: 100}}]
