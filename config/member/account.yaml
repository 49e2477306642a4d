apiVersion: v1
kind: Namespace
metadata:
  name: tplsync-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tplsync-member
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tplsync-member
rules:
# Everything that a Subscription reads or writes, it does as its own account.
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [impersonate]
# One watch for each kind in use finds drift. Those of Nodes and Pods give the member's room,
# and a CRD says which field has a custom workload's replicas.
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [list, watch]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# Callers of an agent's metrics endpoint are authenticated and authorized.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tplsync-member
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tplsync-member
subjects:
- kind: ServiceAccount
  name: tplsync-member
---
# The records, and the lease of an agent.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tplsync-member
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create, update, patch, delete]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tplsync-member
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tplsync-member
subjects:
- kind: ServiceAccount
  name: tplsync-member
