apiVersion: v1
kind: ServiceAccount
metadata:
  name: stowage-rebalance
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stowage-rebalance-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stowage-reader}
subjects:
  - {kind: ServiceAccount, name: stowage-rebalance, namespace: stowage}
