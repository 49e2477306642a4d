package service

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/testing/testcluster"
	"github.com/tplsync/tplsync/pkg/extension"
)

const (
	marked      = `labels: {share: "yes"}`
	markedMaps  = `source: {objects: [{apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {share: "yes"}}}]}`
	secretByKey = `source: {objects: [{apiVersion: v1, kind: Secret, name: key}]}`
)

// neighbour is another namespace in which the tenant has every right.
func (n *tenant) neighbour() (other *tenant, targetField string) {
	n.t.Helper()
	other = n.in(n.t, n.Namespace(n.t))
	n.Grant(n.t, n.user, other.namespace, testcluster.Everything)
	return other, "targetNamespace: " + other.namespace
}

func TestLiveObjectsAreFollowed(t *testing.T) {
	n := newTenant(t)
	target, to := n.neighbour()
	n.subscribe("mirror", markedMaps, to, "interval: 1h")
	n.ready("mirror")

	n.apply(configMap("a", "1", marked))
	n.apply(configMap("b", "1", marked))
	n.apply(configMap("private", "1"))
	target.reaches(files{"a": "1", "b": "1"})
	n.edit("a", "2")
	target.reaches(files{"a": "2", "b": "1"})
	target.heals("b", files{"a": "2", "b": "1"})

	n.apply(configMap("b", "1"))
	target.reaches(files{"a": "2"})

	n.eventually(func() error { return equal("objects", n.settled("mirror").Status.Counts.Objects, 1) })
	before := len(n.requests())
	target.keeps(files{"a": "2"})
	if idle := n.requests()[before:]; len(idle) > 0 {
		t.Errorf("requests while nothing changed:%s", idle)
	}

	must(t, n.Client.Delete(t.Context(), &corev1.ConfigMap{ObjectMeta: n.meta("a")}))
	target.reaches(files{})
	n.ready("mirror")
}

func TestACopyIsCleanAndIsReplacedWithItsOriginal(t *testing.T) {
	n := newTenant(t)
	target, to := n.neighbour()
	n.apply(configMap("owner", ""))
	service := `{apiVersion: v1, kind: Service, spec: {type: NodePort, ports: [{port: 80}]}, metadata: {name: web, finalizers: [example.com/hold],
		ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: ` + string(read(n, "owner", &corev1.ConfigMap{}).UID) + `}]}}`
	n.apply(service)
	n.subscribe("mirror", "source: {objects: [{apiVersion: v1, kind: Service, name: web}]}", to)
	n.ready("mirror")
	original, copied := read(n, "web", &corev1.Service{}), read(target, "web", &corev1.Service{})
	if len(copied.Finalizers)+len(copied.OwnerReferences) > 0 || copied.Spec.ClusterIP == original.Spec.ClusterIP {
		t.Errorf("the copy has what is the original's alone:\n%s", toYAML(copied))
	}
	must(t, equal("source-uid", copied.Annotations[extension.AnnotationSourceUID], string(original.UID)))

	// The manager sees only the new original, and not the time without one.
	release := n.hang("services")
	n.patch(original, `{"metadata": {"finalizers": null}}`)
	must(t, n.Client.Delete(t.Context(), original))
	n.apply(service)
	release()
	n.eventually(func() error {
		now := &corev1.Service{}
		if err := n.Client.Get(t.Context(), client.ObjectKeyFromObject(copied), now); err != nil {
			return err
		}
		return equal("replaced", now.UID != copied.UID, true)
	})
}

func TestACopyNeverLandsOnItsOriginal(t *testing.T) {
	n := newTenant(t)
	n.apply(configMap("a", "1", marked))
	n.subscribe("mirror", markedMaps, "adopt: true")
	n.await("mirror", v1alpha1.ReasonInvalidSpec, "ConfigMap a", "targetNamespace")
	must(t, equal("mark", read(n, "a", &corev1.ConfigMap{}).Labels[extension.LabelSynchronizer], ""))

	// The renamed copy matches the selector too, and must not be copied in turn.
	n.subscribe("mirror", markedMaps, `patches: [{target: {name: a}, patch: "[{op: replace, path: /metadata/name, value: twin}]"}]`)
	n.ready("mirror")
	n.edit("a", "2")
	n.reaches(files{"a": "2", "twin": "2"})
	n.ready("mirror")
	n.unsubscribe("mirror")
	n.reaches(files{"a": "2"})
}

func TestLiveObjectsThatCannotBeListedDeleteNothing(t *testing.T) {
	n := newTenant(t)
	target, to := n.neighbour()
	n.apply(configMap("a", "1", marked))
	n.subscribe("mirror", markedMaps, to)
	n.ready("mirror")

	n.subscribe("mirror", "source: {objects: [{apiVersion: example.com/v1, kind: Nothing, name: a}]}", to)
	n.await("mirror", v1alpha1.ReasonReadFailed, "Nothing")
	n.subscribe("mirror", "source: {objects: [{apiVersion: v1, kind: ConfigMap, selector: {matchExpressions: [{key: a, operator: Near}]}}]}", to)
	n.await("mirror", v1alpha1.ReasonInvalidSpec, "Near")
	target.heals("a", files{"a": "1"})
}
