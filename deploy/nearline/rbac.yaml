apiVersion: v1
kind: ServiceAccount
metadata:
  name: stowage-run
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stowage-run-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stowage-reader}
subjects:
  - {kind: ServiceAccount, name: stowage-run, namespace: stowage}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stowage-placer
rules:
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
  # To steer gated pods.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, patch]
  # To nominate nodes, and to tell pods why they wait.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # To preempt, and to keep other schedulers out of the room that this makes.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stowage-placer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stowage-placer}
subjects:
  - {kind: ServiceAccount, name: stowage-run, namespace: stowage}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: stowage-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [stowage]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: stowage-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: stowage-lease}
subjects:
  - {kind: ServiceAccount, name: stowage-run, namespace: stowage}
