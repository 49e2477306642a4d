package service

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
	"github.com/tplsync/tplsync/internal/testing/testcluster"
	"github.com/tplsync/tplsync/internal/testing/testsource"
)

const (
	// secretValue is in every Secret of the tests, and must be in no log or status.
	secretValue = "hunter2-do-not-tell"
	// aWhile is how long a test watches for requests that a timer would send: over two polls.
	aWhile = 3 * time.Second
)

type files = map[string]string

// tenant is one test's namespace. Its methods act as the cluster's administrator.
type tenant struct {
	*service
	t         *testing.T
	namespace string
	// user is the namespace's default account, and binding gives it its rights.
	user    *testcluster.User
	binding client.Object
}

// newTenant makes the test parallel, with every right in a namespace of its own.
func newTenant(t *testing.T) *tenant {
	t.Helper()
	t.Parallel()
	return sharedService(t).tenant(t, testcluster.Everything)
}

func (s *service) tenant(t *testing.T, rules ...rbacv1.PolicyRule) *tenant {
	t.Helper()
	n := s.in(t, s.Namespace(t))
	n.user = s.ServiceAccount(t, n.namespace, "default")
	n.binding = s.Grant(t, n.user, n.namespace, rules...)
	return n
}

func (s *service) in(t *testing.T, namespace string) *tenant {
	t.Cleanup(func() { s.manager.audit(t, namespace) })
	return &tenant{service: s, t: t, namespace: namespace}
}

func allow(resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{resource}, Verbs: verbs}
}

func (n *tenant) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: n.namespace, Name: name}
}

func (n *tenant) parse(text string) *unstructured.Unstructured {
	n.t.Helper()
	object := &unstructured.Unstructured{}
	must(n.t, yaml.UnmarshalStrict([]byte(text), object))
	object.SetNamespace(n.namespace)
	return object
}

// apply creates or replaces an object that is given as YAML.
func (n *tenant) apply(text string) {
	n.t.Helper()
	must(n.t, n.Client.Apply(n.t.Context(), client.ApplyConfigurationFromUnstructured(n.parse(text)), client.FieldOwner("test"), client.ForceOwnership))
}

func subscription(name, spec string) string {
	return fmt.Sprintf("{apiVersion: tplsync.io/v1alpha1, kind: Subscription, metadata: {name: %s}, spec: {%s}}", name, spec)
}

// subscribe creates or replaces a Subscription. spec is the inside of a YAML flow mapping.
func (n *tenant) subscribe(name string, spec ...string) {
	n.t.Helper()
	n.apply(subscription(name, strings.Join(spec, ", ")))
}

func (n *tenant) unsubscribe(name string) {
	n.t.Helper()
	must(n.t, n.Client.Delete(n.t.Context(), &v1alpha1.Subscription{ObjectMeta: n.meta(name)}))
}

func inline(objects ...string) string {
	return "source: {inline: [" + strings.Join(objects, ", ") + "]}"
}

// git is a source that is polled every second.
func git(url string, fields ...string) string {
	return fmt.Sprintf("interval: 1s, source: {git: {url: %q, %s}}", url, strings.Join(fields, ", "))
}

// configMap is YAML for a ConfigMap with one key. more goes into its metadata.
func configMap(name, text string, more ...string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, %s}, data: {text: %q}}", name, strings.Join(more, ", "), text)
}

// manifest is configMap as a file.
func manifest(name, text string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  text: \"%s\"\n", name, text)
}

// credentials stores a Secret, and returns the field that names it.
func (n *tenant) credentials(name string, data map[string][]byte) string {
	n.t.Helper()
	secret := &corev1.Secret{ObjectMeta: n.meta(name), Data: data}
	err := n.Client.Create(n.t.Context(), secret)
	if apierrors.IsAlreadyExists(err) {
		err = n.Client.Update(n.t.Context(), secret)
	}
	must(n.t, err)
	return "secretRef: {name: " + name + "}"
}

func (n *tenant) patch(object client.Object, patch string) {
	n.t.Helper()
	must(n.t, n.Client.Patch(n.t.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch)), client.FieldOwner("somebody")))
}

// edit changes a ConfigMap by hand.
func (n *tenant) edit(name, text string) {
	n.t.Helper()
	n.patch(&corev1.ConfigMap{ObjectMeta: n.meta(name)}, fmt.Sprintf(`{"data": {"text": %q}}`, text))
}

// syncNow asks for a sync, and waits until it is done.
func (n *tenant) syncNow(name string) {
	n.t.Helper()
	request := time.Now().Format(time.RFC3339Nano)
	n.patch(&v1alpha1.Subscription{ObjectMeta: n.meta(name)}, fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, v1alpha1.AnnotationSyncNow, request))
	n.eventually(func() error { return equal("lastSyncRequest", n.get(name).Status.LastSyncRequest, request) })
}

func (n *tenant) get(name string) *v1alpha1.Subscription {
	n.t.Helper()
	return read(n, name, &v1alpha1.Subscription{})
}

func read[T client.Object](n *tenant, name string, into T) T {
	n.t.Helper()
	must(n.t, n.Client.Get(n.t.Context(), client.ObjectKey{Namespace: n.namespace, Name: name}, into))
	return into
}

func (n *tenant) eventually(check func() error) {
	n.t.Helper()
	testcluster.Eventually(n.t, check)
}

// await returns the Subscription once its Ready condition has the reason, and a
// message with each of the parts.
func (n *tenant) await(name, reason string, parts ...string) (sub *v1alpha1.Subscription) {
	n.t.Helper()
	n.eventually(func() error {
		sub = n.get(name)
		ready := meta.FindStatusCondition(sub.Status.Conditions, v1alpha1.ConditionReady)
		matches := ready != nil && sub.Status.ObservedGeneration == sub.Generation && ready.Reason == reason
		for _, part := range parts {
			matches = matches && strings.Contains(ready.Message, part)
		}
		if !matches {
			return fmt.Errorf("%s at generation %d is not %s %q:\n%s", name, sub.Generation, reason, parts, toYAML(sub.Status))
		}
		return nil
	})
	if strings.Contains(toYAML(sub.Status), secretValue) {
		n.t.Errorf("the status shows a Secret's value:\n%s", toYAML(sub.Status))
	}
	return sub
}

func (n *tenant) ready(name string, parts ...string) *v1alpha1.Subscription {
	n.t.Helper()
	return n.await(name, v1alpha1.ReasonSucceeded, parts...)
}

// settled is ready, and also waits for the Event of the newest change, which follows the status.
func (n *tenant) settled(name string, parts ...string) *v1alpha1.Subscription {
	n.t.Helper()
	sub := n.ready(name, parts...)
	n.event(v1alpha1.ReasonApplied, fmt.Sprintf("entry %d,", sub.Status.History[0].Number))
	return sub
}

// applied waits for a Subscription whose workloads cannot become healthy, as there are no nodes.
func (n *tenant) applied(name string) *v1alpha1.Subscription {
	n.t.Helper()
	n.eventually(func() error {
		if status := n.get(name).Status; !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionApplied) {
			return fmt.Errorf("%s is not applied:\n%s", name, toYAML(status))
		}
		return nil
	})
	return n.get(name)
}

// expect checks what kstatus makes of a Subscription, and its Applied and Healthy conditions.
func (n *tenant) expect(sub *v1alpha1.Subscription, want kstatus.Status, applied, healthy bool) {
	n.t.Helper()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(sub)
	must(n.t, err)
	verdict, err := kstatus.Compute(&unstructured.Unstructured{Object: content})
	must(n.t, err)
	is := func(kind string) bool { return meta.IsStatusConditionTrue(sub.Status.Conditions, kind) }
	if verdict.Status != want || is(v1alpha1.ConditionApplied) != applied || is(v1alpha1.ConditionHealthy) != healthy {
		n.t.Errorf("got %s, want %s with applied=%t and healthy=%t:\n%s", verdict.Status, want, applied, healthy, toYAML(sub.Status))
	}
}

// has checks that the namespace's ConfigMaps are exactly these, with these texts.
func (n *tenant) has(want files) func() error {
	return func() error {
		var list corev1.ConfigMapList
		must(n.t, n.Client.List(n.t.Context(), &list, client.InNamespace(n.namespace)))
		got := files{}
		for _, item := range list.Items {
			got[item.Name] = item.Data["text"]
		}
		delete(got, "kube-root-ca.crt")
		if !maps.Equal(got, want) {
			return fmt.Errorf("%s has the ConfigMaps %v, want %v", n.namespace, got, want)
		}
		return nil
	}
}

func (n *tenant) holds(want files) {
	n.t.Helper()
	must(n.t, n.has(want)())
}

func (n *tenant) reaches(want files) {
	n.t.Helper()
	n.eventually(n.has(want))
}

// keeps checks that the ConfigMaps stay as they are until the manager has had its chance
// to change them. A canary Subscription in another namespace measures that chance: it
// shares the manager's queues and watches, and sees two polls and a heal that start later.
func (n *tenant) keeps(want files) {
	n.t.Helper()
	canary := n.tenant(n.t, testcluster.Everything)
	canaryHas := func(text string) {
		n.t.Helper()
		canary.eventually(func() error {
			n.holds(want)
			return canary.has(files{"canary": text})()
		})
	}
	repository := testsource.NewGit(n.t, testsource.Options{})
	repository.Commit(files{"canary.yaml": manifest("canary", "0")})
	canary.subscribe("canary", git(repository.URL))
	canaryHas("0")
	for _, text := range []string{"1", "2"} {
		repository.Commit(files{"canary.yaml": manifest("canary", text)})
		canaryHas(text)
	}
	canary.edit("canary", "edited by hand")
	canaryHas("2")
	canary.unsubscribe("canary")
	canary.gone("canary", &v1alpha1.Subscription{})
	n.holds(want)
}

// heals edits one ConfigMap of want by hand, and sees it restored.
func (n *tenant) heals(name string, want files) {
	n.t.Helper()
	n.edit(name, "edited by hand")
	n.reaches(want)
}

func (n *tenant) gone(name string, kind client.Object) {
	n.t.Helper()
	n.eventually(func() error {
		err := n.Client.Get(n.t.Context(), client.ObjectKey{Namespace: n.namespace, Name: name}, kind)
		if err == nil {
			return fmt.Errorf("%s is still there:\n%s", name, toYAML(kind))
		}
		return client.IgnoreNotFound(err)
	})
}

// revoke takes the account's rights away, and waits until the server knows.
func (n *tenant) revoke() {
	n.t.Helper()
	must(n.t, n.Client.Delete(n.t.Context(), n.binding))
	n.eventually(func() error {
		err := n.user.Client.List(n.t.Context(), &corev1.ConfigMapList{}, client.InNamespace(n.namespace))
		return equal("forbidden", apierrors.IsForbidden(err), true)
	})
}

// requests are the manager's in this namespace.
func (n *tenant) requests() apiproxy.Requests {
	return n.manager.proxy.Requests().Where(apiproxy.Like(apiproxy.Request{Namespace: n.namespace}))
}

// event waits for an Event in this namespace.
func (n *tenant) event(reason string, parts ...string) {
	n.t.Helper()
	n.eventually(func() error {
		var events corev1.EventList
		must(n.t, n.Client.List(n.t.Context(), &events, client.InNamespace(n.namespace), client.MatchingFields{"reason": reason}))
		for _, event := range events.Items {
			if containsAll(event.Message, parts...) == nil {
				return nil
			}
		}
		return fmt.Errorf("no Event %s with %q among:\n%s", reason, parts, toYAML(events.Items))
	})
}

func containsAll(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q is missing from:\n%s", part, text)
		}
	}
	return nil
}

func equal[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s: got %+v, want %+v", what, got, want)
	}
	return nil
}

func toYAML[T any](value T) string {
	text, err := yaml.Marshal(value)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// hang holds the manager's requests for a resource in this namespace, until release or the test's end.
func (n *tenant) hang(resource string) (release func()) {
	rule := n.manager.proxy.Intercept(apiproxy.Like(apiproxy.Request{Namespace: n.namespace, Resource: resource}), apiproxy.Hang())
	n.t.Cleanup(rule.Remove)
	return rule.Remove
}

// logged checks that the manager has logged text about this namespace.
func (n *tenant) logged(text string) error {
	for line := range strings.Lines(n.manager.Log()) {
		if containsAll(line, n.namespace, text) == nil {
			return nil
		}
	}
	return fmt.Errorf("the manager has not logged %q", text)
}
