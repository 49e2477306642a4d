package fleet

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/internal/controller/runner"
)

const campusManager = client.FieldOwner("campus-controller")

func (p place) campus(name string) *unstructured.Unstructured {
	campus := p.network(name)
	campus.SetKind("Campus")
	return campus
}

func campusOf(name string, networks ...string) string {
	return fmt.Sprintf("{apiVersion: infra.example/v1, kind: Campus, metadata: {name: %s}, spec: {networks: [%s]}}", name, strings.Join(networks, ", "))
}

// runCampuses runs a controller on each member that gives each Campus its Networks, and each of
// those a Secret with a random key. Like many controllers, it copies the labels of the parent.
func runCampuses(members ...*member) {
	for _, m := range members {
		ctx := klog.NewContext(context.Background(), logr.Discard())
		for _, watched := range []*unstructured.Unstructured{m.campus(""), m.network("")} {
			loop := runner.New()
			m.t.Cleanup(runner.Go(ctx, func(ctx context.Context) {
				loop.Run(ctx, func(ctx context.Context) (time.Duration, error) {
					list := &unstructured.UnstructuredList{}
					list.SetGroupVersionKind(watched.GroupVersionKind())
					reconcile := func() { m.reconcileCampuses(ctx) }
					return runner.Follow(ctx, m.Client, list, reconcile, func(*unstructured.Unstructured, bool) { reconcile() }, client.InNamespace(m.namespace))
				})
			}))
		}
	}
}

func (m *member) reconcileCampuses(ctx context.Context) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(m.campus("").GroupVersionKind())
	_ = m.Client.List(ctx, list, client.InNamespace(m.namespace))
	for _, campus := range list.Items {
		names, _, _ := unstructured.NestedStringSlice(campus.Object, "spec", "networks")
		for _, name := range names {
			network := m.network(name)
			isMissing := apierrors.IsNotFound(m.Client.Get(ctx, client.ObjectKeyFromObject(network), network))
			// It goes by the Campus as it is now, so it does not replace what was deleted with that.
			if isMissing && m.Client.Get(ctx, client.ObjectKeyFromObject(&campus), &campus) == nil && !isHeld(&campus) {
				m.createNetwork(ctx, &campus, name)
			}
		}
	}
}

func (m *member) createNetwork(ctx context.Context, campus *unstructured.Unstructured, name string) {
	network := m.networkOf(campus, name, "main")
	if m.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(network), campusManager) != nil {
		return
	}
	key := &corev1.Secret{ObjectMeta: m.meta(name + "-key"), StringData: map[string]string{"key": secretValue + rand.Text()}}
	key.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(network, network.GroupVersionKind())}
	_ = m.Client.Create(ctx, key)
}

func (m *member) networkOf(campus *unstructured.Unstructured, name, purpose string) *unstructured.Unstructured {
	network := m.network(name)
	network.SetLabels(campus.GetLabels())
	network.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(campus, campus.GroupVersionKind())})
	network.Object["spec"] = map[string]any{"purpose": purpose, "keyRef": map[string]any{"name": name + "-key"}}
	return network
}

// key waits for the Secret of a Network, checks that the Network owns it, and returns its data.
func (m *member) key(name string) string {
	m.t.Helper()
	secret := &corev1.Secret{ObjectMeta: m.meta(name + "-key")}
	m.isOwnedBy(secret, m.network(name))
	return string(secret.Data["key"])
}

func (m *member) isOwnedBy(object, owner client.Object) {
	m.t.Helper()
	m.eventually(func() error {
		for _, each := range []client.Object{object, owner} {
			if err := m.load(each); err != nil {
				return err
			}
		}
		return equal(owner.GetName()+" owns "+object.GetName(), metav1.IsControlledBy(object, owner), true)
	})
}
