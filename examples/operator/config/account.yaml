apiVersion: v1
kind: Namespace
metadata: {name: website-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: operator, namespace: website-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: website-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: website-operator}
subjects: [{kind: ServiceAccount, name: operator, namespace: website-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: website-operator, namespace: website-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: website-operator}
subjects: [{kind: ServiceAccount, name: operator, namespace: website-system}]
