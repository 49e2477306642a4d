# The demo's cluster has no nodes, so this never becomes healthy.
apiVersion: apps/v1
kind: Deployment
metadata: {name: new-payments}
spec:
  selector: {matchLabels: {app: new-payments}}
  template:
    metadata: {labels: {app: new-payments}}
    spec:
      containers: [{name: app, image: example.com/payments:2}]
