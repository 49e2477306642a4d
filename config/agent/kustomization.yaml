# "tplsync join" prints this, with the Secret tplsync-hub that it lacks.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tplsync-system
resources:
- ../member
- deployment.yaml
labels:
- pairs:
    app.kubernetes.io/name: tplsync
