# What a member needs, whether an agent runs there or the hub pushes with this account's token.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tplsync-system
resources:
- account.yaml
labels:
- pairs:
    app.kubernetes.io/name: tplsync
