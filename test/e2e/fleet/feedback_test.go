package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/status/summary"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
	"github.com/tplsync/tplsync/internal/testing/testcluster"
)

const (
	gateway     = "{apiVersion: infra.example/v1, kind: Network, metadata: {name: gateway}}"
	addressRule = "{name: address, target: {kind: Network}, value: object.status.address}"
)

func feedbackRules(rules ...string) string { return "feedback: [" + strings.Join(rules, ", ") + "]" }

// setAddress does what the gateway's controller would.
func (m *member) setAddress(address string) {
	m.t.Helper()
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "infra.example/v1", "kind": "Network"}}
	object.SetNamespace(m.namespace)
	object.SetName("gateway")
	patch, err := json.Marshal(map[string]texts{"status": {"address": address}})
	must(m.t, err)
	must(m.t, m.Client.Status().Patch(m.t.Context(), object, client.RawPatch(types.MergePatchType, patch)))
}

// reports waits until a Delivery's feedback has each of the parts, and returns the Delivery.
func (m *member) reports(subscription string, parts ...string) (d *v1alpha1.Delivery) {
	m.t.Helper()
	m.eventually(func() error {
		d = m.delivery(subscription)
		if err := m.tenant.load(d); err != nil {
			return err
		}
		return errors.Join(equal("the observed generation", d.Status.ObservedGeneration, d.Generation), says(toYAML(d.Status.Feedback), parts...))
	})
	return d
}

func TestFeedbackOfAChartReachesTheHub(t *testing.T) {
	n := newTenant(t)
	pushed, edge := n.push("a", shared.b), n.edge("b", shared.c)
	n.storeSecret("private", "values.yaml", "password: "+secretValue)
	r := newChartRepository(t, texts{
		"gateway.yaml": gateway,
		"random.yaml":  life["random.yaml"],
		"login.yaml":   shows("login", "admin:{{ .Values.password }}"),
	})
	spec := []string{n.everywhere("rollout: {maxConcurrent: 1}"), r.source(), "valuesFrom: [{kind: Secret, name: private}]"}
	n.subscribe("shop", append(spec, feedbackRules(addressRule))...)
	n.ready("shop", "members: 2 object: Network "+n.namespace+"/gateway problem: 'no value yet: no such key: status'")

	pushed.setAddress("10.0.0.1")
	edge.setAddress("10.0.0.2\x1b[2J")
	n.ready("shop", "value: 10.0.0.1", "10.0.0.2")
	rows := []string{"address " + pushed.name + " Network " + n.namespace + "/gateway 10.0.0.1", `/gateway 10.0.0.2\x1b[2J`}
	must(t, says(n.tplsync(0, "status", "shop"), rows...))
	must(t, says(n.tplsync(0, "--kubeconfig", n.user.Kubeconfig, "status", "shop"), rows...))
	var document struct{ Subscription summary.Subscription }
	must(t, json.NewDecoder(strings.NewReader(n.tplsync(0, "status", "shop", "-o", "json"))).Decode(&document))
	must(t, equal("in JSON", document.Subscription.Clusters[0].Feedback[0].Value, "10.0.0.1"))

	t.Log("new rules need no approval and change nothing, and see only the Subscription's own objects, masked")
	edge.apply("%s", configMap("stranger", "not ours"))
	random, before := edge.text("random"), edge.reports("shop")
	edge.local.Reset()
	spec = append(spec, "approval: Manual", feedbackRules(addressRule,
		`{name: login, target: {kind: ConfigMap, name: login}, value: "object.data.text.split('').join('-')"}`,
		"{name: other, target: {kind: ConfigMap, name: stranger}, value: object.data.text}"))
	n.subscribe("shop", spec...)
	told := []string{"value: a-d-m-i-n-:-*-*-*", "the target matches none of the Subscription's objects"}
	pushed.reports("shop", told...)
	after := edge.reports("shop", told...)
	status := n.ready("shop", told...)
	must(t, errors.Join(
		equal("random", edge.text("random"), random),
		equal("the payload", after.Spec.Payload, before.Spec.Payload),
		equal("history entries", len(status.History), 1),
		equal("writes on the member", len(edge.local.Requests().Where(isWork).Where(apiproxy.Request.IsWrite)), 0)))

	t.Log("a restart writes nothing, and an idle member is not polled")
	edge.local.Reset()
	edge.link.Reset()
	must(t, edge.agent.restart())
	isOfAccount := func(r apiproxy.Request) bool { return r.As == edge.user.Name && r.Verb != apiproxy.Discovery }
	listsAndWatches := func() error { return equal("requests", len(edge.local.Requests().Where(isOfAccount)), 4) }
	n.eventually(listsAndWatches)
	acknowledgements := func() int { return len(edge.link.Requests().Where(isWork).Where(apiproxy.Request.IsWrite)) }
	testcluster.Consistently(t, aWhile, func() error { return errors.Join(listsAndWatches(), equal("writes", acknowledgements(), 0)) })

	t.Log("a value that changes fast is written seldom, and ends right, even while suspended")
	n.subscribe("shop", append(spec, "suspend: true")...)
	n.await("shop", v1alpha1.ReasonSuspended)
	edge.reports("shop")
	edge.link.Reset()
	started := time.Now()
	for i := range 100 {
		edge.setAddress(fmt.Sprint("10.1.0.", i))
	}
	edge.reports("shop", "value: 10.1.0.99")
	if writes := acknowledgements(); writes > 2+int(time.Since(started)/time.Second) {
		t.Errorf("%d writes in %s", writes, time.Since(started))
	}

	t.Log("an old agent is sent no rules")
	edge.poseAsOldAgent()
	n.await("shop", v1alpha1.ReasonSuspended, edge.name+": its agent is too old to report feedback")
	d := edge.delivery("shop")
	must(t, errors.Join(n.load(d), equal("its rules", len(d.Spec.Feedback), 0)))
}

func TestFeedbackReadsNoSecretAndNeedsTheAccountsRights(t *testing.T) {
	n := newTenant(t)
	m := n.push("a", shared.b)
	may := func(verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{"infra.example"}, Resources: []string{"networks"}, Verbs: verbs}
	}
	account := m.ServiceAccount(t, n.namespace, "narrow", may("get", "create", "patch", "update", "delete", "list"))
	subscribe := func(rules ...string) {
		n.subscribe("shop", on(m), inline(gateway), "serviceAccountName: narrow", feedbackRules(rules...))
	}
	subscribe(addressRule)
	n.ready("shop", "feedback needs list and watch", account.Name)
	m.setAddress("10.0.0.1")
	m.Grant(t, account, n.namespace, may("watch"))
	n.ready("shop", "value: 10.0.0.1")

	subscribe(addressRule, "{name: key, target: {kind: Sec.*}, value: object.data}")
	n.await("shop", v1alpha1.ReasonInvalidSpec, "feedback[1].target: it can match a Secret", "value: 10.0.0.1")
	subscribe(addressRule, "{name: typo, target: {kind: Network}, value: 'object.'}")
	n.await("shop", v1alpha1.ReasonInvalidSpec, "feedback[1].value: the expression is invalid at 1:8")
	must(t, equal("the rules that were sent", len(m.reports("shop").Spec.Feedback), 1))
	must(t, says(fmt.Sprint(n.try(subscription("local", inline(gateway), feedbackRules(addressRule)))), "feedback needs a placement"))

	subscribe()
	must(t, equal("summaries", len(n.ready("shop").Feedback), 0))
	must(t, equal("results", len(m.reports("shop").Status.Feedback), 0))
	m.eventually(func() error {
		isWatching := func(r apiproxy.Request) bool { return r.Open && r.As == account.Name }
		return equal("open watches", len(m.link.Requests().Where(isWatching)), 0)
	})
}
