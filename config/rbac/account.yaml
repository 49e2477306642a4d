apiVersion: v1
kind: ServiceAccount
metadata:
  name: tplsync-manager
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tplsync-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tplsync-manager
subjects:
- kind: ServiceAccount
  name: tplsync-manager
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tplsync-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tplsync-manager
subjects:
- kind: ServiceAccount
  name: tplsync-manager
