# A small cluster, as `kubectl get nodes,pods,pdb,ds -A -o yaml` prints it, less the fields that placement
# does not read.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-1
    labels:
      kubernetes.io/hostname: gpu-1
      node.kubernetes.io/instance-type: gpu8
      topology.kubernetes.io/zone: a
      stowage/price: "24"
  spec:
    taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
  status:
    allocatable: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 8, pods: 110}
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-2
    labels:
      kubernetes.io/hostname: gpu-2
      node.kubernetes.io/instance-type: gpu8
      topology.kubernetes.io/zone: b
      stowage/price: "24"
  spec:
    taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
  status:
    allocatable: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 8, pods: 110}
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-3
    labels:
      kubernetes.io/hostname: gpu-3
      node.kubernetes.io/instance-type: gpu8
      topology.kubernetes.io/zone: a
      stowage/price: "24"
  spec:
    taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
  status:
    allocatable: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 8, pods: 110}
- apiVersion: v1
  kind: Node
  metadata:
    name: cpu-1
    labels:
      kubernetes.io/hostname: cpu-1
      node.kubernetes.io/instance-type: cpu16
      topology.kubernetes.io/zone: a
      stowage/price: "0.8"
  status:
    allocatable: {cpu: 16, memory: 64Gi, pods: 110}
- apiVersion: v1
  kind: Node
  metadata:
    name: cpu-2
    labels:
      kubernetes.io/hostname: cpu-2
      node.kubernetes.io/instance-type: cpu16
      topology.kubernetes.io/zone: b
      stowage/price: "0.8"
  status:
    allocatable: {cpu: 16, memory: 64Gi, pods: 110}
- apiVersion: v1
  kind: Node
  metadata:
    name: cpu-3
    labels:
      kubernetes.io/hostname: cpu-3
      node.kubernetes.io/instance-type: cpu16
      topology.kubernetes.io/zone: a
      stowage/price: "0.8"
  status:
    allocatable: {cpu: 16, memory: 64Gi, pods: 110}
- apiVersion: v1
  kind: Node
  metadata:
    name: cpu-4
    labels:
      kubernetes.io/hostname: cpu-4
      node.kubernetes.io/instance-type: cpu16
      topology.kubernetes.io/zone: b
      stowage/price: "0.8"
  status:
    allocatable: {cpu: 16, memory: 64Gi, pods: 110}
- apiVersion: v1
  kind: Pod
  metadata:
    name: llm-0
    namespace: serve
    labels: {app: llm}
    ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: llm, controller: true}]
  spec:
    nodeName: gpu-1
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    containers:
    - {name: main, image: example.com/llm, resources: {requests: {cpu: 16, memory: 128Gi}, limits: {nvidia.com/gpu: 4}}}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: notebook
    namespace: ml
    labels: {app: notebook}
  spec:
    nodeName: gpu-1
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    containers:
    - {name: main, image: example.com/notebook, resources: {requests: {cpu: 4, memory: 32Gi}, limits: {nvidia.com/gpu: 2}}}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: embed-5f6c-k2
    namespace: serve
    labels: {app: embed}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: embed-5f6c, controller: true}]
  spec:
    nodeName: gpu-2
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    containers:
    - {name: main, image: example.com/embed, resources: {requests: {cpu: 4, memory: 32Gi}, limits: {nvidia.com/gpu: 2}}}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: db-0
    namespace: web
    labels: {app: db}
    annotations: {karpenter.sh/do-not-disrupt: "true"}
    ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}]
  spec:
    nodeName: cpu-1
    containers:
    - {name: main, image: example.com/db, resources: {requests: {cpu: 2, memory: 24Gi}}}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: api-7d9-b4
    namespace: web
    labels: {app: api}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api-7d9, controller: true}]
  spec:
    nodeName: cpu-1
    containers:
    - {name: main, image: example.com/api, resources: {requests: {cpu: 4, memory: 8Gi}}}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: api-7d9-m8
    namespace: web
    labels: {app: api}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api-7d9, controller: true}]
  spec:
    nodeName: cpu-1
    containers:
    - {name: main, image: example.com/api, resources: {requests: {cpu: 4, memory: 8Gi}}}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: api-7d9-q5
    namespace: web
    labels: {app: api}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api-7d9, controller: true}]
  spec:
    nodeName: cpu-2
    containers:
    - {name: main, image: example.com/api, resources: {requests: {cpu: 4, memory: 8Gi}}}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: api-7d9-x2
    namespace: web
    labels: {app: api}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api-7d9, controller: true}]
  spec:
    nodeName: cpu-3
    containers:
    - {name: main, image: example.com/api, resources: {requests: {cpu: 4, memory: 8Gi}}}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: cache-6b8-h7
    namespace: web
    labels: {app: cache}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cache-6b8, controller: true}]
  spec:
    nodeName: cpu-2
    containers:
    - {name: main, image: example.com/cache, resources: {requests: {cpu: 2, memory: 16Gi}}}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: cache-6b8-t3
    namespace: web
    labels: {app: cache}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cache-6b8, controller: true}]
  spec:
    nodeName: cpu-4
    containers:
    - {name: main, image: example.com/cache, resources: {requests: {cpu: 2, memory: 16Gi}}}
  status: {phase: Running}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: api, namespace: web}
  spec: {maxUnavailable: 1, selector: {matchLabels: {app: api}}}
  status: {disruptionsAllowed: 1}
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: agent, namespace: kube-system}
  spec:
    selector: {matchLabels: {app: agent}}
    template:
      metadata: {labels: {app: agent}}
      spec:
        tolerations: [{key: nvidia.com/gpu, operator: Exists}]
        containers:
        - {name: main, image: example.com/agent, resources: {requests: {cpu: 500m, memory: 512Mi}}}
- apiVersion: v1
  kind: Pod
  metadata:
    name: agent-gpu1
    namespace: kube-system
    labels: {app: agent}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, controller: true}]
  spec:
    nodeName: gpu-1
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    containers:
    - {name: main, image: example.com/agent, resources: {requests: {cpu: 500m, memory: 512Mi}}}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: agent-gpu2
    namespace: kube-system
    labels: {app: agent}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, controller: true}]
  spec:
    nodeName: gpu-2
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    containers:
    - {name: main, image: example.com/agent, resources: {requests: {cpu: 500m, memory: 512Mi}}}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: agent-gpu3
    namespace: kube-system
    labels: {app: agent}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, controller: true}]
  spec:
    nodeName: gpu-3
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    containers:
    - {name: main, image: example.com/agent, resources: {requests: {cpu: 500m, memory: 512Mi}}}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: agent-cpu1
    namespace: kube-system
    labels: {app: agent}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, controller: true}]
  spec:
    nodeName: cpu-1
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    containers:
    - {name: main, image: example.com/agent, resources: {requests: {cpu: 500m, memory: 512Mi}}}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: agent-cpu2
    namespace: kube-system
    labels: {app: agent}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, controller: true}]
  spec:
    nodeName: cpu-2
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    containers:
    - {name: main, image: example.com/agent, resources: {requests: {cpu: 500m, memory: 512Mi}}}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: agent-cpu3
    namespace: kube-system
    labels: {app: agent}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, controller: true}]
  spec:
    nodeName: cpu-3
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    containers:
    - {name: main, image: example.com/agent, resources: {requests: {cpu: 500m, memory: 512Mi}}}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: agent-cpu4
    namespace: kube-system
    labels: {app: agent}
    ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, controller: true}]
  spec:
    nodeName: cpu-4
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    containers:
    - {name: main, image: example.com/agent, resources: {requests: {cpu: 500m, memory: 512Mi}}}
  status: {phase: Running}
