package testcluster

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// ReportPod does the work of a kubelet. It waits for a Pod with the label app, gives it
// a status, which is YAML, and returns it.
func (c *Cluster) ReportPod(t testing.TB, namespace, app, status string) *corev1.Pod {
	t.Helper()
	var pods corev1.PodList
	Eventually(t, func() error {
		if err := c.Client.List(t.Context(), &pods, client.InNamespace(namespace), client.MatchingLabels{"app": app}); err != nil {
			return err
		}
		if len(pods.Items) == 0 {
			return errors.New("there is no Pod of " + app)
		}
		if err := yaml.UnmarshalStrict([]byte(status), &pods.Items[0].Status); err != nil {
			t.Fatal(err)
		}
		return c.Client.Status().Update(t.Context(), &pods.Items[0])
	})
	return &pods.Items[0]
}
