# The highest 1.x tag of an artifact or a chart in a registry. It needs the Secret registry-access.
apiVersion: tplsync.io/v1alpha1
kind: Subscription
metadata:
  name: search
  namespace: team-a
spec:
  serviceAccountName: deployer
  source:
    oci:
      url: oci://registry.example.com/team-a/search
      ref:
        semver: 1.x
      secretRef:
        name: registry-access
  interval: 5m
