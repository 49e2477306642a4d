# Copies the labelled Secrets of team-a to team-a-preview, and follows their changes.
apiVersion: tplsync.io/v1alpha1
kind: Subscription
metadata:
  name: shared-secrets
  namespace: team-a
spec:
  serviceAccountName: deployer
  source:
    objects:
    - apiVersion: v1
      kind: Secret
      selector:
        matchLabels: {share: "yes"}
  targetNamespace: team-a-preview
