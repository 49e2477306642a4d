# For a cluster with the Prometheus Operator, and a Grafana that loads labelled ConfigMaps.
# See docs/how-to/monitor.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tplsync-system
resources:
- servicemonitor.yaml
- alerts.yaml
configMapGenerator:
- name: tplsync-dashboard
  files:
  - tplsync.json=dashboard.json
  options:
    disableNameSuffixHash: true
    labels:
      grafana_dashboard: "1"
labels:
- pairs:
    app.kubernetes.io/name: tplsync
