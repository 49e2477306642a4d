# A directory on a Git branch, filtered and patched. It needs the Secret git-access.
apiVersion: tplsync.io/v1alpha1
kind: Subscription
metadata:
  name: shop
  namespace: team-a
spec:
  serviceAccountName: deployer
  source:
    git:
      url: https://git.example.com/team-a/shop.git
      ref:
        branch: main
      path: deploy
      secretRef:
        name: git-access
  interval: 1m
  filter:
    exclude:
    - labels: {debug: "true"}
  patches:
  - target: {kind: Deployment, name: shop}
    patch: |
      spec:
        template:
          spec:
            containers:
            - name: shop
              env:
              - {name: REGION, value: eu}
  - target: {group: apps, kind: Deployment}
    patch: |
      - {op: add, path: /spec/revisionHistoryLimit, value: 3}
