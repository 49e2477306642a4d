package fleet

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

func TestAPodGoesToItsEdgeWithItsDependencies(t *testing.T) {
	n := newTenant(t)
	near, far := n.edge("near", shared.b), n.push("far", shared.c)
	const secret = `{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {text: %s}}`
	n.apply("%s", configMap("settings", "1"))
	n.apply("%s", configMap("unused", "1"))
	n.apply(secret, secretValue)
	n.apply(`{apiVersion: v1, kind: Pod, metadata: {name: web, annotations: {tplsync.io/health: "true"}}, spec: {
		containers: [{name: web, image: web, envFrom: [{configMapRef: {name: settings}}]}], volumes: [{name: key, secret: {secretName: key}}]}}`)
	n.apply(`{apiVersion: v1, kind: Pod, metadata: {name: other, annotations: {tplsync.io/health: "true"}},
		spec: {nodeName: %s, containers: [{name: web, image: web}]}}`, far.name)
	n.subscribe("pods", "source: {objects: [{apiVersion: v1, kind: Pod, selector: {}}]}", "placement: {clustersFrom: object.spec.nodeName, dependencies: true}")
	n.await("pods", v1alpha1.ReasonUnplaced, "Pod web: clustersFrom fails on it: no such key: nodeName", "summary: 1/1")
	untouched := far.delivery("pods")
	must(t, n.load(untouched))

	web := &corev1.Pod{ObjectMeta: n.meta("web")}
	must(t, n.Client.SubResource("binding").Create(t.Context(), web, &corev1.Binding{ObjectMeta: n.meta("web"), Target: corev1.ObjectReference{Name: near.name}}))
	n.ready("pods", "summary: 2/2")
	holds := func(m *member, want string) error {
		return equal("objects", strings.Join(strings.Fields(m.Kubectl(t, "get", "pods,configmaps,secrets", "-n", n.namespace, "-o", "name")), " "), want)
	}
	must(t, errors.Join(holds(near, "pod/web configmap/settings secret/key"), holds(far, "pod/other")))

	n.apply("%s", configMap("settings", "2"))
	near.reaches(texts{"settings": "2"})
	n.apply(secret, "rotated")
	near.eventually(func() error {
		key := &corev1.Secret{ObjectMeta: n.meta("key")}
		return errors.Join(near.load(key), equal("the Secret", string(key.Data["text"]), "rotated"))
	})
	n.remove(&corev1.ConfigMap{ObjectMeta: n.meta("settings")})
	n.ready("pods", "the dependency ConfigMap settings does not exist")

	// With no kubelet on the hub, it stays there as terminating.
	must(t, n.Client.Delete(t.Context(), web))
	n.goes(near.delivery("pods"))
	must(t, holds(near, ""))
	now := far.delivery("pods")
	must(t, errors.Join(n.load(now), equal("the other member's generation", now.Generation, untouched.Generation)))
}

func TestAnObjectNamesSeveralMembers(t *testing.T) {
	n := newTenant(t)
	a, b, c := n.push("a", shared.a), n.push("b", shared.b), n.push("c", shared.c)
	device := func(name, terms string) {
		n.apply(`{apiVersion: infra.example/v1, kind: Network, metadata: {name: %s}, spec: {nodeSelector: {nodeSelectorTerms: %s}}}`, name, terms)
	}
	naming := func(names ...string) string {
		return fmt.Sprintf("[{matchExpressions: [{key: name, operator: In, values: [%s]}]}]", strings.Join(names, ", "))
	}
	at := func(m *member, name string) bool {
		err := m.load(m.network(name))
		if !apierrors.IsNotFound(err) {
			must(t, err)
		}
		return err == nil
	}
	device("both", naming(a.name, b.name))
	device("empty", "[]")
	device("stray", naming("nowhere", c.name))
	n.subscribe("devices", "source: {objects: [{apiVersion: infra.example/v1, kind: Network, selector: {}}]}",
		`placement: {clustersFrom: "object.spec.nodeSelector.nodeSelectorTerms.map(t, t.matchExpressions.map(e, e.values))"}`)
	n.await("devices", v1alpha1.ReasonUnplaced, "summary: 3/3", "it names no member name: empty", "no member nowhere that admits this namespace name: stray")
	must(t, equal("where both is", [3]bool{at(a, "both"), at(b, "both"), at(c, "both")}, [3]bool{true, true, false}))
	must(t, equal("the others", [2]bool{at(c, "stray"), at(a, "empty")}, [2]bool{true, false}))

	// An error leaves it where it is, also through a later order.
	device("both", "[{}]")
	n.await("devices", v1alpha1.ReasonUnplaced, "no such key: matchExpressions")
	device("empty", naming(a.name))
	a.appears(a.network("empty"))
	n.await("devices", v1alpha1.ReasonUnplaced, "summary: 3/3", "objects: 4")
	must(t, equal("where both is", [3]bool{at(a, "both"), at(b, "both"), at(c, "both")}, [3]bool{true, true, false}))

	device("both", "[]")
	a.goes(a.network("both"))
	n.goes(b.delivery("devices"))
	must(t, equal("what is left", [2]bool{at(a, "empty"), at(b, "both")}, [2]bool{true, false}))

	n.patch(n.subscription("devices"), `{"spec": {"placement": {"clustersFrom": "object.("}}}`)
	n.await("devices", v1alpha1.ReasonInvalidSpec, "placement.clustersFrom")
	must(t, equal("after a broken expression", at(a, "empty"), true))
}
