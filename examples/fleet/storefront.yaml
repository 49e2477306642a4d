# One source for every member in production, with a patch for each.
apiVersion: tplsync.io/v1alpha1
kind: Subscription
metadata: {name: storefront, namespace: shop}
spec:
  serviceAccountName: deployer
  placement:
    clusterSelector:
      matchLabels: {env: prod}
  source:
    inline:
    - apiVersion: v1
      kind: ConfigMap
      metadata: {name: greeting}
      data: {text: Hello}
  patches:
  - target: {name: greeting}
    clusterSelector:
      matchLabels: {city: berlin}
    patch: "data: {city: Berlin}"
  - target: {name: greeting}
    clusterSelector:
      matchLabels: {city: oslo}
    patch: "data: {city: Oslo}"
