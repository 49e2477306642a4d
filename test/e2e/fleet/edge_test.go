package fleet

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/config"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
	"github.com/tplsync/tplsync/internal/testing/controlplane"
	"github.com/tplsync/tplsync/internal/testing/testcluster"
)

var acknowledgements = apiproxy.Like(apiproxy.Request{Resource: "deliveries", Subresource: "status"})

func hit(t *testing.T, rule *apiproxy.Rule) {
	t.Helper()
	testcluster.Eventually(t, func() error { return equal("the fault was met", rule.Hits() > 0, true) })
}

// The steps of these tests share an agent, which is dear to start.

func TestAnEdgeOnABadLine(t *testing.T) {
	n := newTenant(t)
	m := n.edge("a", shared.b)
	m.reachable(true, "version: v1.")
	writes := func() apiproxy.Requests {
		return m.local.Reset().Writes().Where(apiproxy.Like(apiproxy.Request{Resource: "configmaps"}))
	}

	t.Log("a lost first delivery, and no acknowledgement before the record has it")
	record := m.local.Intercept(apiproxy.Like(apiproxy.Request{Verb: "create", Namespace: config.Namespace}), apiproxy.Fail(http.StatusServiceUnavailable))
	payload := m.link.InterceptN(2, apiproxy.Like(apiproxy.Request{Verb: "get", Resource: "secrets"}), apiproxy.DropAnswer())
	mend := m.cut()
	n.subscribe("shop", on(m), inline(configMap("a", "0"), configMap("b", "0")))
	n.appears(m.delivery("shop"))
	mend()
	hit(t, payload)
	n.await("shop", v1alpha1.ReasonApplyFailed, "the record")
	d := m.delivery("shop")
	must(t, errors.Join(n.load(d), equal("received", d.Status.ReceivedRevision, "")))
	record.Remove()
	status := n.ready("shop")
	must(t, errors.Join(m.has(texts{"a": "0", "b": "0"}), n.load(d)))
	must(t, equal("revisions", [3]string{d.Status.ReceivedRevision, d.Status.AppliedRevision, d.Status.HealthyRevision},
		[3]string{status.AppliedRevision, status.AppliedRevision, status.AppliedRevision}))

	t.Log("a lost acknowledgement, and then its lost answer")
	writes()
	m.link.InterceptN(2, acknowledgements, apiproxy.Fail(http.StatusBadGateway))
	answer := m.link.InterceptN(1, acknowledgements, apiproxy.DropAnswer())
	n.subscribe("shop", on(m), inline(configMap("a", "1"), configMap("b", "0")))
	hit(t, answer)
	n.subscribe("other", on(m), inline(configMap("c", "0")))
	n.ready("shop")
	n.ready("other")
	must(t, equal("writes", len(writes()), 2))

	t.Log("ten revisions and a deletion while it is offline")
	mend = m.stall()
	for i := 2; i <= 11; i++ {
		before := d.Spec.Revision
		n.subscribe("shop", on(m), inline(configMap("a", fmt.Sprint(i))))
		n.eventually(func() error { return errors.Join(n.load(d), equal("sent", d.Spec.Revision != before, true)) })
	}
	n.remove(n.subscription("other"))
	m.reachable(false, "no heartbeat since")
	n.await("other", v1alpha1.ReasonPurging)

	t.Log("an agent that is restarted offline still heals")
	must(t, m.agent.restart())
	m.heals("b", texts{"a": "1", "b": "0", "c": "0"})
	writes()
	mend()
	n.ready("shop")
	n.goes(n.subscription("other"))
	must(t, m.has(texts{"a": "11"}))
	must(t, equal("writes, of which two delete", len(writes()), 3))
	must(t, equal("payloads", len(n.secrets("", "shop", "payload")), 1))

	t.Log("a hub that refuses it deletes nothing")
	for _, code := range []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound} {
		rule := m.link.Intercept(apiproxy.Like(apiproxy.Request{Resource: "deliveries"}), apiproxy.Fail(code))
		m.link.Disconnect()
		hit(t, rule)
		m.heals("a", texts{"a": "11"})
		rule.Remove()
	}
}

func TestAnEdgeFollowsLiveObjects(t *testing.T) {
	n := newTenant(t)
	m := n.edge("a", shared.c)
	n.Grant(t, n.user, "", testcluster.Everything)
	m.Grant(t, m.user, "", testcluster.Everything)
	objects := func() []client.Object {
		labels := texts{"share": n.id}
		return []client.Object{
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: n.namespace, Name: "a", Labels: labels}, Data: texts{"text": "1"}},
			&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: n.id, Labels: labels}},
		}
	}
	// create makes the originals, and returns the copies once they are theirs.
	create := func(meanwhile func()) []client.Object {
		originals, copies := objects(), objects()
		for _, original := range originals {
			must(t, n.Client.Create(t.Context(), original))
		}
		meanwhile()
		for i, object := range copies {
			m.eventually(func() error {
				return errors.Join(m.load(object), equal("source-uid", object.GetAnnotations()["tplsync.io/source-uid"], string(originals[i].GetUID())))
			})
		}
		return copies
	}
	first := create(func() {
		n.subscribe("shop", on(m), fmt.Sprintf(`source: {objects: [{apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {share: %s}}},
			{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: %[1]s}]}`, n.id))
	})

	t.Log("objects replaced under their names, of which the edge sees only the outcome")
	mend := m.cut()
	d := m.delivery("shop")
	sent := func(change func()) {
		must(t, n.load(d))
		before := d.Generation
		change()
		n.eventually(func() error { return errors.Join(n.load(d), equal("sent", d.Generation > before, true)) })
	}
	sent(func() {
		for _, original := range objects() {
			n.remove(original)
		}
	})
	for i, second := range create(mend) {
		must(t, equal(second.GetName()+" was replaced", second.GetUID() != first[i].GetUID(), true))
	}

	t.Log("a change")
	n.patch(objects()[0], `{"data": {"text": "2"}}`)
	m.reaches(texts{"a": "2"})
	n.ready("shop")

	t.Log("a wiped edge")
	m.agent.kill()
	m.dropRecords()
	for _, object := range objects() {
		m.remove(object)
	}
	must(t, m.agent.restart())
	m.reaches(texts{"a": "2"})
	m.appears(objects()[1])

	t.Log("a deletion while it is offline")
	mend = m.cut()
	sent(func() { n.remove(objects()[1]) })
	mend()
	m.goes(objects()[1])
	must(t, m.has(texts{"a": "2"}))

	t.Log("what join printed installs an agent whose Pod is admitted")
	shared.a.Kubectl(t, "apply", "--server-side", "--force-conflicts", "-f", filepath.Join(m.files, "manifests"))
	n.eventually(func() error {
		return says(shared.a.Kubectl(t, "get", "pods", "-n", config.Namespace), "tplsync-agent-")
	})
}

func TestAHubThatIsRestoredOrEmpty(t *testing.T) {
	t.Parallel()
	setUp(t)
	n := newHub(t, testcluster.Private(t, controlplane.Options{APIServerFlags: []string{"--service-account-max-token-expiration=1h"}})).tenant(t)
	m := n.edge("a", shared.b)
	backUp := func() (restore func()) {
		back, err := n.ControlPlane.Backup()
		must(t, err)
		return func() {
			n.hub.manager.kill()
			must(t, back(t.Context()))
			must(t, n.hub.manager.restart())
		}
	}
	share := func(name, text string) { n.apply("%s", configMap(name, text, `labels: {share: "yes"}`)) }
	m.reachable(true)
	toEmpty := backUp()

	share("a", "1")
	n.subscribe("shop", on(m), `source: {objects: [{apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {share: "yes"}}}]}`)
	n.ready("shop")
	toOlder := backUp()

	// The backups know neither this token nor the one before it.
	m.renewToken()
	must(t, equal("the token has an end, like those that the server caps", expires(t, m.renewToken()), false))

	// The versions that the edge has seen are now far above any that the hub will soon give out.
	for i := range 300 {
		n.apply("%s", configMap("noise", fmt.Sprint(i)))
	}
	share("a", "2")
	share("b", "2")
	m.reaches(texts{"a": "2", "b": "2"})
	toOlder()
	m.reaches(texts{"a": "1"})
	share("a", "3")
	m.reaches(texts{"a": "3"})
	n.ready("shop")

	toEmpty()
	m.link.Reset()
	m.link.Disconnect()
	n.eventually(func() error {
		return equal("it has seen the empty list", len(m.link.Requests().Where(apiproxy.Like(apiproxy.Request{Verb: "list", Status: http.StatusOK}))) > 0, true)
	})
	m.keeps(texts{"a": "3"}) // Without a Delivery, the agent has no loop that could serve as a barrier.
	m.heals("a", texts{"a": "3"})
}
