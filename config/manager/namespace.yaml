apiVersion: v1
kind: Namespace
metadata:
  name: tplsync-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
