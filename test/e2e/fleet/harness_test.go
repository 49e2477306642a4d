package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/config"
	fleetnames "github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
	"github.com/tplsync/tplsync/internal/testing/testcluster"
)

// aWhile is how long a test watches for something not to happen where no barrier exists. It is over a heartbeat.
const aWhile = 3 * time.Second

type texts = map[string]string

// place is a test's namespace on one cluster. Its methods act as the administrator.
type place struct {
	*testcluster.Cluster
	t         *testing.T
	namespace string
	// user is the namespace's default account, which has every right in it.
	user *testcluster.User
}

func newPlace(t *testing.T, cluster *testcluster.Cluster, namespace string) place {
	t.Helper()
	must(t, client.IgnoreAlreadyExists(cluster.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})))
	return place{cluster, t, namespace, cluster.ServiceAccount(t, namespace, "default", testcluster.Everything)}
}

func (p place) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: p.namespace, Name: name}
}

// try creates or replaces an object that is given as YAML.
func (p place) try(text string) error {
	object := &unstructured.Unstructured{}
	if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
		return err
	}
	if namespaced, _ := p.Client.IsObjectNamespaced(object); namespaced && object.GetNamespace() == "" {
		object.SetNamespace(p.namespace)
	}
	return p.Client.Apply(p.t.Context(), client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("test"), client.ForceOwnership)
}

func (p place) apply(format string, args ...any) {
	p.t.Helper()
	must(p.t, p.try(fmt.Sprintf(format, args...)))
}

func (p place) patch(object client.Object, format string, args ...any) {
	p.t.Helper()
	must(p.t, p.Client.Patch(p.t.Context(), object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...)), client.FieldOwner("somebody")))
}

func (p place) remove(object client.Object) {
	p.t.Helper()
	must(p.t, p.Client.Delete(p.t.Context(), object, client.GracePeriodSeconds(0)))
}

// load reads an object by the name that it has.
func (p place) load(object client.Object) error {
	return p.Client.Get(p.t.Context(), client.ObjectKeyFromObject(object), object)
}

func (p place) eventually(check func() error) {
	p.t.Helper()
	testcluster.Eventually(p.t, check)
}

func (p place) appears(object client.Object) {
	p.t.Helper()
	p.eventually(func() error { return p.load(object) })
}

func (p place) goes(object client.Object) {
	p.t.Helper()
	p.eventually(func() error { return equal(object.GetName()+" has gone", apierrors.IsNotFound(p.load(object)), true) })
}

// has checks that the namespace's ConfigMaps are exactly these, with these texts.
func (p place) has(want texts) error {
	var list corev1.ConfigMapList
	must(p.t, p.Client.List(p.t.Context(), &list, client.InNamespace(p.namespace)))
	got := texts{}
	for _, item := range list.Items {
		got[item.Name] = item.Data["text"]
	}
	delete(got, "kube-root-ca.crt")
	if !maps.Equal(got, want) {
		return fmt.Errorf("got the ConfigMaps %v, want %v", got, want)
	}
	return nil
}

func (p place) reaches(want texts) {
	p.t.Helper()
	p.eventually(func() error { return p.has(want) })
}

func (p place) keeps(want texts) {
	p.t.Helper()
	testcluster.Consistently(p.t, aWhile, func() error { return p.has(want) })
}

// heals edits one ConfigMap of want by hand, and sees it restored.
func (p place) heals(name string, want texts) {
	p.t.Helper()
	p.patch(&corev1.ConfigMap{ObjectMeta: p.meta(name)}, `{"data": {"text": "edited by hand"}}`)
	p.reaches(want)
}

// tenant is a test's namespace on a hub.
type tenant struct {
	place
	hub *hub
	// id begins the names of its members, and is the value of their label "test".
	id string
}

// newTenant makes the test parallel.
func newTenant(t *testing.T) *tenant {
	t.Helper()
	t.Parallel()
	setUp(t)
	n := shared.hub.tenant(t)
	t.Cleanup(n.leave)
	return n
}

func (h *hub) tenant(t *testing.T) *tenant {
	t.Helper()
	namespace := h.Namespace(t)
	n := &tenant{newPlace(t, h.Cluster, namespace), h, "m" + namespace[len(namespace)-5:]}
	t.Cleanup(func() { h.manager.audit(t, namespace, n.id) })
	return n
}

// leave deletes the tenant's members and Subscriptions. Any change of a member has the hub look at every
// Subscription, so what earlier tests left would slow the later ones until their heartbeats lapsed.
func (n *tenant) leave() {
	ctx := context.WithoutCancel(n.t.Context())
	// The members' namespaces stay, because deleting a namespace takes a request for each kind.
	keepNamespaces := client.PropagationPolicy(metav1.DeletePropagationOrphan)
	must(n.t, n.Client.DeleteAllOf(ctx, &v1alpha1.MemberCluster{}, client.MatchingLabels{"test": n.id}, keepNamespaces))
	must(n.t, n.Client.DeleteAllOf(ctx, &v1alpha1.Subscription{}, client.InNamespace(n.namespace)))
}

// member is a MemberCluster, and the tenant's namespace on it.
type member struct {
	place
	tenant *tenant
	name   string
	// link is between the hub and the member, whichever of them dials.
	link *testcluster.Proxy
	// An edge has an agent, whose requests to its own cluster go through local. files is its Secret, mounted.
	agent *daemon
	local *testcluster.Proxy
	files string
}

func (n *tenant) newMember(name string, at *site) *member {
	return &member{place: newPlace(n.t, at.Cluster, n.namespace), tenant: n, name: n.id + "-" + name}
}

// push registers a member that the hub dials, and that admits the tenant. labels is the inside of a YAML flow mapping.
func (n *tenant) push(name string, at *site, labels ...string) *member {
	n.t.Helper()
	m := n.newMember(name, at)
	m.link = at.account.Proxy(n.t)
	m.setKubeconfig(m.link.Kubeconfig)
	n.apply(`{apiVersion: tplsync.io/v1alpha1, kind: MemberCluster, metadata: {name: %s, labels: {test: %s, name: %s, %s}},
		spec: {mode: Push, kubeconfigSecretRef: {name: %[1]s}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[5]s}}}}`,
		m.name, n.id, name, strings.Join(labels, ", "), n.namespace)
	return m
}

func (m *member) setKubeconfig(path string) {
	m.t.Helper()
	kubeconfig, err := os.ReadFile(path)
	must(m.t, err)
	m.tenant.apply(`{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}, stringData: {value: %q}}`, m.name, config.Namespace, kubeconfig)
}

// edge joins a member and starts its agent, with what join printed.
func (n *tenant) edge(name string, at *site) *member {
	n.t.Helper()
	m := n.newMember(name, at)
	m.link, m.local, m.files = n.Proxy(n.t), at.account.Proxy(n.t), n.t.TempDir()
	secret := m.joinAsEdge("--labels", "test="+n.id+",name="+name, "--namespace-selector", "kubernetes.io/metadata.name="+n.namespace)
	m.agent = startDaemon(n.t, at.Cluster, "--kubeconfig", m.local.Kubeconfig,
		"--hub-kubeconfig", filepath.Join(m.files, "kubeconfig"), "--cluster-name", string(secret.Data["cluster-name"]))
	n.t.Cleanup(func() {
		m.agent.kill()
		m.agent.audit(n.t, "")
	})
	return m
}

// joinAsEdge runs join, and mounts the Secret that it prints.
func (m *member) joinAsEdge(flags ...string) corev1.Secret {
	m.t.Helper()
	args := []string{"--kubeconfig", m.link.Kubeconfig, "join", m.name, "--image", "tplsync:test", "-n", config.Namespace}
	manifests := m.tenant.tplsync(0, append(args, flags...)...)
	must(m.t, os.WriteFile(filepath.Join(m.files, "manifests"), []byte(manifests), 0o600))
	var secret corev1.Secret
	must(m.t, yaml.UnmarshalStrict([]byte(manifests[strings.LastIndex(manifests, "---\n"):]), &secret))
	for key, value := range secret.Data {
		must(m.t, os.WriteFile(filepath.Join(m.files, key), value, 0o600))
	}
	return secret
}

// tplsync runs the command line in the tenant's namespace, and returns all that it printed.
func (n *tenant) tplsync(code int, args ...string) string {
	n.t.Helper()
	cmd := n.command(args...)
	output, err := cmd.CombinedOutput()
	if err != nil && !errors.As(err, new(*exec.ExitError)) || cmd.ProcessState.ExitCode() != code || strings.Contains(string(output), secretValue) {
		n.t.Fatalf("tplsync %s: %v, want exit code %d and no secret:\n%s", strings.Join(args, " "), err, code, output)
	}
	return string(output)
}

func (n *tenant) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(n.t.Context(), testcluster.Build(n.t, "cmd/tplsync"), append([]string{"--kubeconfig", n.Kubeconfig, "-n", n.namespace}, args...)...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

// cut has the link refuse everything, and stall has it answer nothing, until mend is called.
func (m *member) cut() (mend func())   { return m.breakLink(apiproxy.Fail(http.StatusBadGateway)) }
func (m *member) stall() (mend func()) { return m.breakLink(apiproxy.Hang()) }

func (m *member) breakLink(fault apiproxy.Fault) func() {
	rule := m.link.Intercept(apiproxy.Any, fault)
	m.t.Cleanup(rule.Remove)
	m.link.Disconnect()
	return rule.Remove
}

func (m *member) cluster() *v1alpha1.MemberCluster {
	return &v1alpha1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: m.name}}
}

// reachable waits for the member's condition.
func (m *member) reachable(want bool, parts ...string) *v1alpha1.MemberCluster {
	m.t.Helper()
	cluster := m.cluster()
	m.eventually(func() error {
		must(m.t, m.tenant.load(cluster))
		return errors.Join(equal("reachable", meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionReachable), want),
			says(toYAML(cluster.Status), parts...))
	})
	return cluster
}

func (m *member) delivery(subscription string) *v1alpha1.Delivery {
	return &v1alpha1.Delivery{ObjectMeta: metav1.ObjectMeta{Namespace: fleetnames.Namespace(m.name), Name: m.namespace + "." + subscription}}
}

// dropRecords is the first half of wiping a member.
func (m *member) dropRecords() {
	m.t.Helper()
	must(m.t, m.Client.DeleteAllOf(m.t.Context(), &corev1.Secret{}, client.InNamespace(config.Namespace),
		client.MatchingLabels{"tplsync.io/record-of": fleetnames.SynchronizerID(m.name)}))
}

func subscription(name string, spec ...string) string {
	return fmt.Sprintf("{apiVersion: tplsync.io/v1alpha1, kind: Subscription, metadata: {name: %s}, spec: {%s}}", name, strings.Join(spec, ", "))
}

// subscribe creates or replaces a Subscription. spec is the inside of a YAML flow mapping.
func (n *tenant) subscribe(name string, spec ...string) {
	n.t.Helper()
	must(n.t, n.try(subscription(name, spec...)))
}

// everywhere places on all the tenant's members. more goes into the placement.
func (n *tenant) everywhere(more ...string) string {
	return fmt.Sprintf("placement: {clusterSelector: {matchLabels: {test: %s}}, %s}", n.id, strings.Join(more, ", "))
}

func on(m *member) string { return "placement: {cluster: " + m.name + "}" }

func inline(objects ...string) string {
	return "source: {inline: [" + strings.Join(objects, ", ") + "]}"
}

// configMap is YAML for a ConfigMap with one key. more goes into its metadata.
func configMap(name, text string, more ...string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, %s}, data: {text: %q}}", name, strings.Join(more, ", "), text)
}

func (n *tenant) subscription(name string) *v1alpha1.Subscription {
	return &v1alpha1.Subscription{ObjectMeta: n.meta(name)}
}

// await returns a status once its Ready condition has the reason, and it has each of the parts anywhere.
func (n *tenant) await(name, reason string, parts ...string) (status v1alpha1.SubscriptionStatus) {
	n.t.Helper()
	n.eventually(func() error {
		sub := n.subscription(name)
		must(n.t, n.load(sub))
		status = sub.Status
		text, ready := toYAML(status), meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
		if strings.Contains(text, secretValue) {
			n.t.Fatalf("the status shows a secret:\n%s", text)
		}
		if ready == nil || status.ObservedGeneration != sub.Generation || ready.Reason != reason {
			return fmt.Errorf("%s at generation %d is not %s:\n%s", name, sub.Generation, reason, text)
		}
		return says(text, parts...)
	})
	return status
}

func (n *tenant) ready(name string, parts ...string) v1alpha1.SubscriptionStatus {
	n.t.Helper()
	return n.await(name, v1alpha1.ReasonSucceeded, parts...)
}

// secrets lists those that hold something for a Subscription in a namespace of the hub.
func (n *tenant) secrets(namespace, subscription, holds string) []corev1.Secret {
	n.t.Helper()
	var list corev1.SecretList
	must(n.t, n.Client.List(n.t.Context(), &list, client.InNamespace(namespace),
		client.MatchingLabels(fleetnames.Labels(types.NamespacedName{Namespace: n.namespace, Name: subscription}, holds))))
	return list.Items
}

// isWork is true of all requests but watches, heartbeats and the renewals of locks.
func isWork(r apiproxy.Request) bool {
	return r.Verb != "watch" && r.Resource != "leases" && !r.Renewal && !strings.HasPrefix(r.URI, "/version")
}

// work returns the manager's requests to the hub about the tenant and its members.
func (n *tenant) work() apiproxy.Requests {
	return n.hub.proxy.Requests().Where(func(r apiproxy.Request) bool {
		return isWork(r) && (r.Namespace == n.namespace || strings.Contains(r.Namespace, n.id))
	})
}

// hasEvents waits for the manager to have written so many Events. It writes each after the status that it is about.
func (n *tenant) hasEvents(want int) {
	n.t.Helper()
	n.eventually(func() error {
		return equal("Events", len(n.work().Where(apiproxy.Like(apiproxy.Request{Resource: "events"}))), want)
	})
}
