# Not part of the Kustomization. A Subscription with "privileged: true" acts with
# the manager's own rights, which cover almost no write. Apply this to lift that.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tplsync-privileged
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
- kind: ServiceAccount
  name: tplsync-manager
  namespace: tplsync-system
