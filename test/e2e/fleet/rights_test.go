package fleet

import (
	"errors"
	"path/filepath"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/config"
	fleetnames "github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/testing/testcluster"
)

func TestAnAgentHasRightsInItsOwnNamespaceOnly(t *testing.T) {
	n := newTenant(t)
	own, other := n.edge("own", shared.b), n.push("other", shared.c)
	n.subscribe("shop", n.everywhere(), inline(configMap("a", "1")))
	n.ready("shop", "summary: 2/2")
	access, err := clientcmd.BuildConfigFromFlags("", filepath.Join(own.files, "kubeconfig"))
	must(t, err)
	access.QPS = -1
	agent, err := client.New(access, client.Options{Scheme: testcluster.Scheme})
	must(t, err)

	ctx, mine, theirs := t.Context(), own.delivery("shop"), other.delivery("shop")
	must(t, errors.Join(n.load(mine), n.load(theirs)))
	read := func(secret corev1.Secret) error { return agent.Get(ctx, client.ObjectKeyFromObject(&secret), &secret) }
	payload := n.secrets(mine.Namespace, "shop", "payload")[0]
	must(t, errors.Join(read(payload), agent.Status().Update(ctx, mine.DeepCopy())))
	for what, err := range map[string]error{
		"read another's payload":      read(n.secrets(theirs.Namespace, "shop", "payload")[0]),
		"list all Secrets":            agent.List(ctx, &corev1.SecretList{}),
		"read another's kubeconfig":   read(corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: config.Namespace, Name: other.name}}),
		"list another's Deliveries":   agent.List(ctx, &v1alpha1.DeliveryList{}, client.InNamespace(theirs.Namespace)),
		"acknowledge for another":     agent.Status().Update(ctx, theirs),
		"send another's heartbeat":    agent.Apply(ctx, fleetnames.Heartbeat{}.Lease(other.name), fleetnames.FieldOwner),
		"save state for another":      agent.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: theirs.Namespace, Name: "state"}}),
		"change its own order":        agent.Update(ctx, mine),
		"delete its own order":        agent.Delete(ctx, mine),
		"relabel its own member":      agent.Patch(ctx, own.cluster(), client.RawPatch("application/merge-patch+json", []byte("{}"))),
		"read the Subscription":       agent.Get(ctx, client.ObjectKey{Namespace: n.namespace, Name: "shop"}, &v1alpha1.Subscription{}),
		"request a token":             agent.SubResource("token").Create(ctx, agentAccount(own), &authenticationv1.TokenRequest{}),
		"write in the manager's home": agent.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: config.Namespace, Name: "state"}}),
	} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("it may %s: %v", what, err)
		}
	}

	must(t, says(n.tplsync(2, "join", other.name, "--image", "tplsync:test"), "the hub pushes to the member"))
	must(t, says(n.tplsync(2, "join", "a.b", "--image", "tplsync:test"), "no dot"))
	n.remove(own.cluster())
	n.eventually(func() error { return equal("its token is void", apierrors.IsUnauthorized(read(payload)), true) })
	own.heals("a", texts{"a": "1"})
}

func TestATenantReachesOnlyMembersThatAdmitIt(t *testing.T) {
	n := newTenant(t)
	m, stranger := n.push("a", shared.a), n.hub.tenant(t)
	there := newPlace(t, m.Cluster, stranger.namespace)
	stranger.subscribe("named", on(m), inline(configMap("a", "1")))
	stranger.subscribe("selected", n.everywhere(), inline(configMap("b", "1")))
	stranger.subscribe("routed", `placement: {clustersFrom: object.data.text}`, inline(configMap("c", m.name)))
	stranger.subscribe("privileged", on(m), "privileged: true", inline(configMap("d", "1")))
	n.subscribe("shop", on(m), inline(configMap("a", "1"), configMap("e", "1", "namespace: "+stranger.namespace)))
	stranger.await("named", v1alpha1.ReasonNoMembers, "that admits this namespace")
	stranger.await("selected", v1alpha1.ReasonNoMembers, "summary: 0/0")
	stranger.await("routed", v1alpha1.ReasonUnplaced, "that admits this namespace")
	stranger.await("privileged", v1alpha1.ReasonInvalidSpec)
	n.await("shop", v1alpha1.ReasonApplyFailed, "forbidden", m.user.Name)
	must(t, errors.Join(there.has(texts{}), m.has(texts{"a": "1"})))

	// A selector that is not valid purges nobody.
	n.patch(m.cluster(), `{"spec": {"namespaceSelector": {"matchLabels": null, "matchExpressions": [{"key": "a", "operator": "Near"}]}}}`)
	n.await("shop", v1alpha1.ReasonDeliveryFailed, "its namespaceSelector is not valid")
	must(t, m.has(texts{"a": "1"}))

	// No suspension keeps a tenant on a member that has stopped admitting it.
	n.patch(n.subscription("shop"), `{"spec": {"suspend": true}}`)
	n.await("shop", v1alpha1.ReasonSuspended)
	n.patch(m.cluster(), `{"spec": {"namespaceSelector": {"matchExpressions": null, "matchLabels": {"admitted": %q}}}}`, n.id)
	m.reaches(texts{})
	n.patch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: stranger.namespace}}, `{"metadata": {"labels": {"admitted": %q}}}`, n.id)
	there.reaches(texts{"a": "1", "b": "1", "c": m.name})

	stranger.ready("named")
	must(t, says(stranger.tplsync(0, "--kubeconfig", stranger.user.Kubeconfig, "status", "named"), "1/1 1/1", "members are not shown"))
}

func TestANamespaceThatSomebodyElseMadeIsNotUsed(t *testing.T) {
	n := newTenant(t)
	n.apply("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", fleetnames.Namespace(n.id+"-a"))
	m := n.push("a", shared.a)
	n.subscribe("shop", on(m), inline(configMap("a", "1")))
	n.await("shop", v1alpha1.ReasonNamespaceUnavailable, "does not own it")
	must(t, equal("payloads", len(n.secrets("", "shop", "payload")), 0))
}

func TestWhatTheAPIServerRefuses(t *testing.T) {
	n := newTenant(t)
	source, rule := inline(configMap("a", "1")), "state: [{target: {kind: Network}, path: .status.id, hold: {annotation: paused}}]"
	n.subscribe("local", source, "suspend: true")
	n.subscribe("stateful", source, "placement: {cluster: nowhere}", rule)
	for text, want := range map[string]string{
		subscription("a", source, "placement: {}"):                                                        "exactly one of clusterSelector",
		subscription("a", source, "placement: {cluster: a, clusterSelector: {}}"):                         "exactly one of clusterSelector",
		subscription("a", source, "placement: {cluster: a, dependencies: true}"):                          "dependencies need",
		subscription("a", source, "patches: [{target: {name: a}, patch: a, clusterSelector: {}}]"):        "needs a placement",
		subscription("a", source, rule):                                                                   "state needs placement.cluster",
		subscription("a", source, "placement: {clusterSelector: {}}", rule):                               "state needs placement.cluster",
		subscription("local", source, "placement: {cluster: a}"):                                          "cannot be added or removed",
		subscription("stateful", source, "placement: {cluster: a}"):                                       "state cannot be removed",
		"{apiVersion: tplsync.io/v1alpha1, kind: MemberCluster, metadata: {name: a}, spec: {mode: Push}}": "Push needs kubeconfigSecretRef",
	} {
		if err := n.try(text); err == nil || says(err.Error(), want) != nil {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	n.subscribe("selector", source, "placement: {clusterSelector: {matchExpressions: [{key: a, operator: Near}]}}")
	n.await("selector", v1alpha1.ReasonInvalidSpec, "placement.clusterSelector")
	n.subscribe("path", source, "placement: {cluster: a}", `state: [{target: {kind: Network}, path: ".status.ids[0]", hold: {annotation: paused}}]`)
	n.await("path", v1alpha1.ReasonInvalidSpec, "state[0].path")
	for _, name := range []string{"selector", "path", "stateful"} {
		n.remove(n.subscription(name))
		n.goes(n.subscription(name))
	}
}
