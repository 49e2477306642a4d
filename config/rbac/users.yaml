# Whoever may edit a namespace may already act as its ServiceAccounts, so this
# gives them nothing new. The view role is left out: inline objects can be Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tplsync-subscriber
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [tplsync.io]
  resources: [subscriptions]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# Bind this to the account that scrapes the metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tplsync-metrics-reader
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
---
# Bind this to whoever is to see "tplsync members", and each member's row in "tplsync status". It shows no payload.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tplsync-fleet-reader
rules:
- apiGroups: [tplsync.io]
  resources: [memberclusters, deliveries]
  verbs: [get, list, watch]
