apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stowage-mover
rules:
  # To close nodes, and to turn replacements away from them.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [pods/eviction, pods/binding, events]
    verbs: [create]
  # To start a replacement first, and to steer it.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # To see whether a service is whole, and how it may be replaced.
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [get]
  # The Lease in kube-system that keeps two movers apart, and holds the record of their runs.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [stowage-mover]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stowage-mover
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stowage-mover}
subjects:
  - {kind: ServiceAccount, name: stowage-rebalance, namespace: stowage}
