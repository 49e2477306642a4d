package fleet

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/payload"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
	"github.com/tplsync/tplsync/internal/testing/controlplane"
	"github.com/tplsync/tplsync/internal/testing/testcluster"
	"github.com/tplsync/tplsync/internal/testing/testsource"
)

const (
	pod        = `metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]`
	service    = `{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: %d}]}}`
	deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, labels: {port: "%d"}, annotations: {tplsync.io/health: "true"}},
		spec: {selector: {matchLabels: {app: web}}, template: {` + pod + `}}}}`
	job = `{apiVersion: batch/v1, kind: Job, metadata: {name: once, annotations: {tplsync.io/health: "true"}}, spec: {template: {` + pod + `, restartPolicy: Never}}}}`
)

func TestOneSubscriptionOnThreeMembers(t *testing.T) {
	n := newTenant(t)
	a, b, c := n.push("a", shared.a), n.push("b", shared.b), n.push("c", shared.c)
	members := map[string]*member{"a": a, "b": b, "c": c}
	subscribe := func(port int) {
		var patches []string
		for _, name := range []string{"a", "b", "c"} {
			patches = append(patches, fmt.Sprintf(`{target: {name: site}, clusterSelector: {matchLabels: {name: %s}}, patch: "data: {text: %[1]s}"}`, name))
		}
		n.subscribe("shop", n.everywhere(), "patches: ["+strings.Join(patches, ", ")+"]",
			inline(configMap("site", "none"), configMap("taken", "ours"), fmt.Sprintf(service, port), fmt.Sprintf(deployment, port), job))
	}
	b.apply("%s", configMap("taken", "theirs"))
	subscribe(80)

	status := n.await("shop", v1alpha1.ReasonApplyFailed, "summary: 2/3", "cluster: "+b.name, "reason: NotOwned")
	must(t, equal("failed objects", status.Counts.Failed, 1))
	must(t, b.has(texts{"site": "b", "taken": "theirs"}))
	must(t, says(n.tplsync(0, "status", "shop"), "2/3 2/3", "MEMBER REVISION APPLIED HEALTHY LAST CONTACT",
		a.name+" "+status.AttemptedRevision+" yes yes", b.name+" - no no", " ago", b.name+": ConfigMap"))
	b.remove(&corev1.ConfigMap{ObjectMeta: b.meta("taken")})

	addresses, replicas := map[*member]string{}, map[*member]int32{a: 2, b: 3, c: 4}
	for _, m := range members {
		web := &corev1.Service{ObjectMeta: m.meta("web")}
		must(t, m.load(web))
		addresses[m] = web.Spec.ClusterIP
		m.patch(&appsv1.Deployment{ObjectMeta: m.meta("web")}, `{"spec": {"replicas": %d}}`, replicas[m])
	}
	subscribe(81)
	n.ready("shop", "summary: 3/3")
	for name, m := range members {
		web, workload := &corev1.Service{ObjectMeta: m.meta("web")}, &appsv1.Deployment{ObjectMeta: m.meta("web")}
		must(t, errors.Join(m.load(web), m.load(workload)))
		must(t, errors.Join(equal("port", web.Spec.Ports[0].Port, 81), equal("address", web.Spec.ClusterIP, addresses[m]),
			equal("label", workload.Labels["port"], "81"), equal("replicas", *workload.Spec.Replicas, replicas[m])))
		m.heals("site", texts{"site": name, "taken": "ours"})
		for _, request := range m.link.Requests().Writes().Where(apiproxy.Like(apiproxy.Request{Namespace: n.namespace})) {
			if request.Resource != "events" {
				must(t, equal(request.String(), request.As, m.user.Name))
			}
		}
	}

	podsOfTheJob := func(want int) {
		a.eventually(func() error {
			var pods corev1.PodList
			must(t, a.Client.List(t.Context(), &pods, client.InNamespace(n.namespace), client.HasLabels{"job-name"}))
			return equal("the Job's Pods", len(pods.Items), want)
		})
	}
	podsOfTheJob(1)
	n.patch(a.cluster(), `{"metadata": {"labels": {"test": null}}}`)
	n.goes(a.delivery("shop"))
	must(t, a.has(texts{}))
	podsOfTheJob(0)
	n.ready("shop", "summary: 2/2")

	// Deleting a member gives up on it, and deleting the Subscription purges the rest.
	n.remove(b.cluster())
	n.ready("shop", "summary: 1/1")
	n.remove(n.subscription("shop"))
	n.goes(n.subscription("shop"))
	must(t, errors.Join(c.has(texts{}), b.has(texts{"site": "b", "taken": "ours"})))
	n.eventually(func() error { return equal("payloads left", len(n.secrets("", "shop", "payload")), 0) })
}

func TestADeadMemberDelaysNoOtherAndCatchesUp(t *testing.T) {
	n := newTenant(t)
	well, down, silent := n.push("well", shared.a), n.push("down", shared.b), n.push("silent", shared.c)
	n.subscribe("shop", n.everywhere(), inline(configMap("a", "1"), configMap("b", "1")))
	n.subscribe("gone", on(down), inline(configMap("c", "1")))
	n.ready("shop", "summary: 3/3")
	n.ready("gone")
	before := down.reachable(true, "version: v1.", "lastContact")

	mendDown, mendSilent := down.cut(), silent.stall()
	n.remove(n.subscription("gone"))
	for _, text := range []string{"2", "3"} {
		n.subscribe("shop", n.everywhere(), inline(configMap("a", text)))
		well.reaches(texts{"a": text})
	}
	silent.reachable(false, "no answer")
	must(t, equal("its version is remembered", down.reachable(false, "lastContact").Status.Version, before.Status.Version))
	n.await("shop", v1alpha1.ReasonUnreachable, "summary: 1/3", "unreachable: 2", "cluster: "+down.name, "cluster: "+silent.name)
	n.await("gone", v1alpha1.ReasonPurging, "removing: 1")
	must(t, n.load(down.delivery("gone")))

	mendDown()
	mendSilent()
	n.ready("shop", "summary: 3/3")
	n.goes(n.subscription("gone"))
	must(t, errors.Join(down.has(texts{"a": "3"}), silent.has(texts{"a": "3"})))
}

func TestAnUnhealthyCanaryHaltsTheRollout(t *testing.T) {
	n := newTenant(t)
	canary, first, second := n.push("z", shared.a, "ring: canary"), n.push("b", shared.b), n.push("c", shared.c)
	subscribe := func(text string) {
		// A number is healthy once someone has added the label, and anything else is broken.
		n.subscribe("shop", n.everywhere("rollout: {maxConcurrent: 1, groups: [{matchLabels: {ring: canary}}]}"), inline(configMap("a", text,
			`annotations: {tplsync.io/health: "int(object.data.text) == 1 || int(object.data.text) > 1 && 'up' in object.metadata.labels"}`)))
	}
	subscribe("1")
	n.ready("shop", "summary: 3/3")

	subscribe("broken")
	n.await("shop", v1alpha1.ReasonRolloutHalted, "halted at "+canary.name, "type: Stalled", "summary: 0/3")
	n.awaitHubStep("shop")
	for _, m := range []*member{first, second} {
		m.awaitStep("shop")
		must(t, m.has(texts{"a": "1"}))
	}

	subscribe("2")
	order := []*member{canary, first, second}
	for i, m := range order {
		m.reaches(texts{"a": "2"})
		n.await("shop", v1alpha1.ReasonProgressing, fmt.Sprintf("applied: %d healthy: %d summary", i+1, i))
		for _, later := range order[i+1:] {
			must(t, later.has(texts{"a": "1"}))
		}
		m.patch(&corev1.ConfigMap{ObjectMeta: m.meta("a")}, `{"metadata": {"labels": {"up": "yes"}}}`)
	}
	n.ready("shop", "summary: 3/3")
}

func TestRequestsForAChangeAndAtRest(t *testing.T) {
	n := newTenant(t)
	a, b := n.push("a", shared.a), n.push("b", shared.b)
	subscribe := func(text string) {
		n.subscribe("shop", n.everywhere(), inline(configMap("a", "1"), configMap("b", "1")),
			`patches: [{target: {name: a}, clusterSelector: {matchLabels: {name: a}}, patch: "data: {text: `+text+`}"}]`)
		n.ready("shop", "summary: 2/2")
	}
	subscribe("one")
	n.hasEvents(1)
	a.link.Reset()
	b.link.Reset()
	earlier := len(n.work())
	subscribe("two")
	n.hasEvents(2)
	n.awaitHubStep("shop")

	var got []string
	for _, r := range append(n.work()[earlier:], a.link.Requests().Where(isWork)...) {
		if r.Resource != "subscriptions" {
			got = append(got, r.Verb+" "+r.Resource)
		}
	}
	slices.Sort(got)
	// A payload's life, the Delivery and its acknowledgement; two writes to the record, and the object.
	// For the history: a read of the last entry, the new one, and an Event.
	want := "create events, create secrets, create secrets, delete secrets, get secrets, get secrets, " +
		"patch configmaps, patch deliveries, update deliveries, update secrets, update secrets"
	must(t, equal("requests", strings.Join(got, ", "), want))

	earlier = len(n.work())
	a.link.Reset()
	// Only time can show that no timer makes a request.
	testcluster.Consistently(t, aWhile, func() error {
		return equal("requests at rest", append(n.work()[earlier:], a.link.Requests().Where(isWork)...).String(), "")
	})
	b.awaitStep("shop")
	must(t, equal("requests to the other member", b.link.Requests().Where(isWork).String(), ""))
}

func TestAKubeconfigIsCheckedAndFollowed(t *testing.T) {
	n := newTenant(t)
	m := n.push("a", shared.a)
	m.reachable(true)
	own := filepath.Join(t.TempDir(), "kubeconfig")
	good, err := os.ReadFile(m.link.Kubeconfig)
	must(t, err)
	must(t, os.WriteFile(own, []byte(strings.Replace(string(good), "token: ", "tokenFile: "+own+"\n    token: ", 1)), 0o600))
	m.setKubeconfig(own)
	m.reachable(false, "is refused: it has a file path")

	expired := m.link.Config()
	expired.BearerToken = secretValue
	must(t, controlplane.WriteKubeconfig(expired, own))
	m.setKubeconfig(own)
	m.reachable(false, "provide credentials")
	n.subscribe("shop", on(m), inline(configMap("a", "1")))
	n.await("shop", v1alpha1.ReasonUnreachable, "provide credentials")

	m.setKubeconfig(m.link.Kubeconfig)
	n.ready("shop")
	must(t, m.has(texts{"a": "1"}))
}

func TestAShardPushesToItsOwnMembers(t *testing.T) {
	n := newTenant(t)
	plain, sharded := n.push("a", shared.a), n.push("b", shared.b, "tplsync.io/shard: "+n.id)
	n.subscribe("shop", n.everywhere(), inline(configMap("a", "1")))
	n.await("shop", v1alpha1.ReasonUnreachable, "summary: 1/2", "no manager has dialled it")
	must(t, equal("requests with no shard running", sharded.link.Requests().String(), ""))

	proxy := n.ServiceAccount(t, "tplsync-system", "tplsync-manager").Proxy(t)
	shard := startDaemon(t, n.Cluster, "--kubeconfig", proxy.Kubeconfig, "--shard", n.id, "--leader-elect")
	defer shard.audit(t, "")
	defer shard.kill()
	n.ready("shop", "summary: 2/2")
	must(t, errors.Join(plain.has(texts{"a": "1"}), sharded.has(texts{"a": "1"})))
	must(t, says(n.Kubectl(t, "get", "leases", "-n", "tplsync-system"), "tplsync-manager-"+n.id))
	for _, r := range proxy.Requests().Writes() {
		if r.Namespace != "tplsync-system" {
			must(t, equal(r.String(), r.Namespace, sharded.delivery("").Namespace))
		}
	}
}

func TestAChartSeesEachMemberAndIsNotRenderedAgain(t *testing.T) {
	n := newTenant(t)
	a, b := n.push("a", shared.a), n.push("b", shared.b)
	group := n.id + ".example"
	a.Grant(t, a.user, "", testcluster.Everything)
	repository := testsource.NewGit(t, testsource.Options{})
	const template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {text: '{{ %s }}'}}"
	repository.Commit(testsource.Chart("shop", "1.0.0", texts{
		"a.yaml": fmt.Sprintf(template, "has", `.Capabilities.APIVersions.Has "`+group+`/v1"`),
		"b.yaml": strings.ReplaceAll(fmt.Sprintf(template, "random", "randAlphaNum 9"), "ConfigMap, metadata: {name: random}, data", "Secret, metadata: {name: random}, stringData"),
	}))
	n.subscribe("chart", n.everywhere(), "dependsOn: [{name: kinds}]", fmt.Sprintf("interval: 1s, source: {git: {url: %q}}", repository.URL))
	n.await("chart", v1alpha1.ReasonDependencyNotReady)
	n.subscribe("kinds", on(a), inline(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.%s},
		spec: {group: %[1]s, names: {kind: Thing, plural: things}, scope: Namespaced,
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, group)))
	n.ready("chart", "summary: 2/2")
	must(t, errors.Join(a.has(texts{"has": "true"}), b.has(texts{"has": "false"})))

	// Neither a poll, nor a source that is down, nor a field that says only when, writes to a Delivery.
	n.hasEvents(2)
	earlier := len(n.work())
	n.patch(n.subscription("chart"), `{"spec": {"interval": "1100ms"}}`)
	n.ready("chart")
	repository.SetDown(true)
	n.await("chart", v1alpha1.ReasonSourceUnreachable, "summary: 2/2")
	must(t, equal("writes", n.work()[earlier:].Where(func(r apiproxy.Request) bool { return r.Resource != "subscriptions" }).String(), ""))
	b.heals("has", texts{"has": "false"})
}

func TestSuspensionsAndWindowsHoldChangesBack(t *testing.T) {
	n := newTenant(t)
	a, b := n.push("a", shared.a), n.push("b", shared.b)
	n.subscribe("shop", on(a), inline(configMap("a", "1")))
	n.ready("shop")

	n.subscribe("shop", on(b), inline(configMap("a", "2")), `windows: [{kind: Deny, from: "00:00", to: "24:00"}]`)
	n.await("shop", v1alpha1.ReasonWindowClosed)
	a.heals("a", texts{"a": "1"})
	must(t, b.has(texts{}))

	n.subscribe("shop", "placement: {cluster: misspelt}", inline(configMap("a", "2")))
	n.await("shop", v1alpha1.ReasonNoMembers, "no member misspelt")
	n.subscribe("shop", on(a), inline(configMap("a", "1")), "suspend: true")
	n.await("shop", v1alpha1.ReasonSuspended, "summary: 1/1")
	// The member sees both edits through one watch, so healing the later one is a barrier.
	n.subscribe("barrier", on(a), inline(configMap("barrier", "1")))
	n.ready("barrier")
	a.patch(&corev1.ConfigMap{ObjectMeta: a.meta("a")}, `{"data": {"text": "mine"}}`)
	a.heals("barrier", texts{"a": "mine", "barrier": "1"})
	n.remove(n.subscription("barrier"))
	n.goes(n.subscription("barrier"))
	must(t, a.has(texts{"a": "mine"}))

	n.subscribe("shop", on(a), inline(configMap("a", "1")), "deletionPolicy: Release")
	a.reaches(texts{"a": "1"})
	n.remove(n.subscription("shop"))
	n.goes(n.subscription("shop"))
	released := &corev1.ConfigMap{ObjectMeta: a.meta("a")}
	must(t, a.load(released))
	must(t, equal("labels", len(released.Labels), 0))
}

func TestWhatIsLostOnTheHubIsMadeAgain(t *testing.T) {
	n := newTenant(t)
	m := n.push("a", shared.a)
	home := m.delivery("shop").Namespace
	n.hub.proxy.InterceptN(1, apiproxy.Like(apiproxy.Request{Verb: "create", Namespace: home, Resource: "secrets"}), apiproxy.DropAnswer())
	n.hub.proxy.InterceptN(1, apiproxy.Like(apiproxy.Request{Verb: "create", Namespace: home, Resource: "deliveries"}), apiproxy.Fail(http.StatusServiceUnavailable))
	n.hub.proxy.InterceptN(1, apiproxy.Like(apiproxy.Request{Verb: "create", Namespace: home, Resource: "deliveries"}), apiproxy.DropAnswer())

	n.subscribe("shop", on(m), inline(configMap("a", "1")))
	n.ready("shop")
	onePayload := func() error { return equal("payloads", len(n.secrets(home, "shop", "payload")), 1) }
	n.eventually(onePayload)

	n.remove(&n.secrets(home, "shop", "payload")[0])
	m.dropRecords()
	m.remove(&corev1.ConfigMap{ObjectMeta: m.meta("a")})
	m.reaches(texts{"a": "1"})
	n.ready("shop")

	m.link.Reset()
	n.remove(m.delivery("shop"))
	n.eventually(func() error {
		d := m.delivery("shop")
		return errors.Join(n.load(d), equal("acknowledged", d.Status.HealthyRevision != "", true), onePayload())
	})
	must(t, equal("writes to the objects", m.link.Requests().Writes().Where(apiproxy.Like(apiproxy.Request{Resource: "configmaps"})).String(), ""))
}

func TestALargePayloadComesInParts(t *testing.T) {
	n := newTenant(t)
	noise := make([]byte, 800<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // It cannot fail.
	template := n.network("large")
	template.Object["spec"] = base64.StdEncoding.EncodeToString(noise)
	stored, err := payload.Encode(payload.Content{Templates: []*unstructured.Unstructured{template}})
	must(t, err)
	d := &v1alpha1.Delivery{ObjectMeta: n.meta("large")}
	d.Spec.Payload, err = payload.Write(t.Context(), n.Client, n.namespace, client.ObjectKeyFromObject(d), stored)
	must(t, errors.Join(err, equal("parts", d.Spec.Payload.Parts, 2)))
	content, err := payload.Read(t.Context(), n.Client, d)
	must(t, err)
	must(t, equal("it came back whole", reflect.DeepEqual(content.Templates[0], template), true))

	n.remove(&corev1.Secret{ObjectMeta: n.meta(payload.Names(d.Spec.Payload)[1])})
	_, err = payload.Read(t.Context(), n.Client, d)
	must(t, equal("with a part missing", errors.Is(err, payload.ErrDamaged), true))
}
