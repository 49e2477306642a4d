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
---
# Any replica takes push events. To let a Git server reach them, put an Ingress with TLS in front.
apiVersion: v1
kind: Service
metadata:
  name: tplsync-webhooks
spec:
  selector:
    app.kubernetes.io/name: tplsync
    app.kubernetes.io/component: manager
  ports:
  - name: webhooks
    port: 80
    targetPort: webhooks
