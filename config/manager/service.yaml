apiVersion: v1
kind: Service
metadata:
  name: tplsync-metrics
spec:
  selector:
    app.kubernetes.io/name: tplsync
    app.kubernetes.io/component: manager
  ports:
  - name: metrics
    port: 8443
    targetPort: metrics
