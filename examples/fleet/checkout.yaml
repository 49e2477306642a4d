# Six replicas in all, of which berlin runs twice as many as any other member in production.
apiVersion: tplsync.io/v1alpha1
kind: Subscription
metadata: {name: checkout, namespace: shop}
spec:
  serviceAccountName: deployer
  placement:
    clusterSelector:
      matchLabels: {env: prod}
    replicas:
      divide: Weighted
      weights:
      - {weight: 1, clusterSelector: {}}
      - {weight: 2, clusterSelector: {matchLabels: {city: berlin}}}
    # This is short, for the demo. The default is 5m.
    failover: {after: 5s}
  source:
    inline:
    - apiVersion: apps/v1
      kind: Deployment
      metadata: {name: checkout}
      spec:
        replicas: 6
        selector:
          matchLabels: {app: checkout}
        template:
          metadata:
            labels: {app: checkout}
          spec:
            containers:
            - {name: checkout, image: example.com/checkout:1.0}
