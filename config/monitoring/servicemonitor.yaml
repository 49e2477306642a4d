apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: tplsync
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: tplsync
  endpoints:
  - port: metrics
    scheme: https
    # The label "namespace" is the Subscription's, and must not be replaced by the manager's.
    honorLabels: true
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    tlsConfig:
      # The manager makes its own certificate, unless you mount one.
      insecureSkipVerify: true
