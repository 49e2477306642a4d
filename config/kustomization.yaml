apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tplsync-system
resources:
- crd/tplsync.io_deliveries.yaml
- crd/tplsync.io_memberclusters.yaml
- crd/tplsync.io_subscriptions.yaml
- manager/namespace.yaml
- rbac/account.yaml
- rbac/role.yaml
- rbac/users.yaml
- manager/deployment.yaml
- manager/service.yaml
labels:
- pairs:
    app.kubernetes.io/name: tplsync
