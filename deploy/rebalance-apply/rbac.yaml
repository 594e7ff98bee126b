apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stowage-mover
rules:
  # To taint the nodes that pods leave.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # To steer or bind replacements.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stowage-mover
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stowage-mover}
subjects:
  - {kind: ServiceAccount, name: stowage-rebalance, namespace: stowage}
