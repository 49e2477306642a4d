# A member that the hub pushes to. Its kubeconfig is in the Secret tplsync-system/berlin, under the key "value".
apiVersion: tplsync.io/v1alpha1
kind: MemberCluster
metadata:
  name: berlin
  labels: {env: prod, city: berlin}
spec:
  mode: Push
  kubeconfigSecretRef: {name: berlin}
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: shop}
