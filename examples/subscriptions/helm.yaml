# A chart from a Helm repository. Its objects stay if the Subscription is deleted.
apiVersion: tplsync.io/v1alpha1
kind: Subscription
metadata:
  name: cache
  namespace: team-a
spec:
  serviceAccountName: deployer
  source:
    helm:
      repository: https://charts.example.com
      chart: cache
      version: 6.x
  values:
    memory: 256Mi
  interval: 10m
  deletionPolicy: Release
