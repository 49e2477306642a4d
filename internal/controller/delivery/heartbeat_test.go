package delivery

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/internal/controller/runner"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
	"github.com/tplsync/tplsync/internal/testing/testcluster"
)

// listAndWatch is what the role tplsync-member may read.
var listAndWatch = rbacv1.PolicyRule{Verbs: []string{"list", "watch"}, APIGroups: []string{"*"}, Resources: []string{"*"}}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// memberOptions describes a member that is its own hub. The proxy sees the requests to the member.
func memberOptions(t *testing.T, name string, rules ...rbacv1.PolicyRule) (Options, *testcluster.Proxy) {
	cluster := sharedCluster(t)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fleet.Namespace(name)}}
	check(t, cluster.Client.Create(t.Context(), namespace))
	account := cluster.ServiceAccount(t, namespace.Name, "member")
	cluster.Grant(t, account, "", rules...)
	proxy := account.Proxy(t)
	return Options{Name: name, Hub: cluster.Client, Cluster: proxy.Config(), Heartbeat: 200 * time.Millisecond}, proxy
}

func lastHeartbeat(t *testing.T, options Options) fleet.Heartbeat {
	var lease coordinationv1.Lease
	err := options.Hub.Get(t.Context(), client.ObjectKey{Namespace: fleet.Namespace(options.Name), Name: fleet.LeaseName}, &lease)
	check(t, client.IgnoreNotFound(err))
	return fleet.HeartbeatOf(&lease)
}

func newCRD(kind, plural string, subresources *apiextensionsv1.CustomResourceSubresources) *apiextensionsv1.CustomResourceDefinition {
	anything := &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + ".example.com"},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: "example.com",
			Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Served: true, Storage: true, Subresources: subresources,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: anything},
			}},
		},
	}
}

func TestAMemberTellsOfItsKindsWithAScaleSubresource(t *testing.T) {
	t.Parallel()
	options, proxy := memberOptions(t, "scales", listAndWatch)
	h, err := newHeartbeater(options)
	check(t, err)
	check(t, h.publishAPIs(t.Context()))

	scale := &apiextensionsv1.CustomResourceSubresourceScale{SpecReplicasPath: ".spec.workers.size", StatusReplicasPath: ".status.size"}
	check(t, options.Hub.Create(t.Context(), newCRD("Note", "notes", nil)))
	check(t, options.Hub.Create(t.Context(), newCRD("Pool", "pools", &apiextensionsv1.CustomResourceSubresources{Scale: scale})))
	pool := schema.GroupKind{Group: "example.com", Kind: "Pool"}
	kinds := []schema.GroupKind{pool, {Group: "example.com", Kind: "Note"}, {Group: "apps", Kind: "Deployment"}, {Kind: "Service"}}
	want := fleet.ScalePaths{pool: ".spec.workers.size"}
	testcluster.Eventually(t, func() error {
		proxy.Reset()
		got, err := h.scalePaths(t.Context(), kinds)
		check(t, err)
		if requests := proxy.Requests(); !maps.Equal(got, want) || len(requests) > 0 {
			return fmt.Errorf("got %v after these requests: %v", got, requests)
		}
		return nil
	})
	if got := fleet.UnpackScalePaths(lastHeartbeat(t, options).Scalable); !maps.Equal(got, want) {
		t.Errorf("the hub has %v, want %v", got, want)
	}

	readsCRD := apiproxy.Like(apiproxy.Request{Resource: "customresourcedefinitions"})
	check(t, h.prober.discover(t.Context()))
	if reads := proxy.Reset().Where(readsCRD); len(reads) != 0 {
		t.Errorf("a routine discovery read CRDs again: %v", reads)
	}
	check(t, h.publishAPIs(t.Context()))
	if reads := proxy.Reset().Where(readsCRD); len(reads) != 1 {
		t.Errorf("want one read, of the CRD with a scale subresource: %v", reads)
	}
}

func TestAMemberReportsItsRoom(t *testing.T) {
	t.Parallel()
	cluster := sharedCluster(t)
	ctx := t.Context()
	namespace := cluster.Namespace(t)
	cluster.ServiceAccount(t, namespace, "default")
	addNode := func(name string) {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		node.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("1Gi"), "pods": resource.MustParse("10")}
		check(t, cluster.Client.Create(ctx, node))
		// The API server gives a new Node the taint not-ready.
		check(t, cluster.Client.Patch(ctx, node, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"taints": null}}`))))
	}
	addPod := func(name, node string) *corev1.Pod {
		requests := corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("1")}}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		pod.Spec = corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "app", Image: "app", Resources: requests}}}
		check(t, cluster.Client.Create(ctx, pod))
		return pod
	}
	run := func(options Options) {
		h, err := newHeartbeater(options)
		check(t, err)
		t.Cleanup(runner.Go(ctx, h.run))
		t.Cleanup(runner.Go(ctx, h.room.Run))
		t.Cleanup(runner.Go(ctx, func(ctx context.Context) {
			for h.prober.awaitContact(ctx) {
				h.prober.awaitLoss(ctx)
			}
		}))
	}
	reports := func(options Options, want string) {
		t.Helper()
		testcluster.Eventually(t, func() error {
			heartbeat := lastHeartbeat(t, options)
			if got := heartbeat.Room + heartbeat.RoomProblem; got != want {
				return fmt.Errorf("got %q, want %q", got, want)
			}
			return nil
		})
	}

	addNode("one")
	// These fill the first page of the list.
	for i := range 250 {
		addPod(fmt.Sprint("elsewhere-", i), "unknown")
	}
	running := addPod("running", "one")
	options, proxy := memberOptions(t, "room", listAndWatch)
	run(options)
	reports(options, fleet.PackRoom(3000, 1<<30, 9))
	addNode("two")
	reports(options, fleet.PackRoom(7000, 2<<30, 19))

	// What happens while the watches are down is not missed.
	proxy.Disconnect()
	pending := addPod("pending", "")
	reports(options, fleet.PackRoom(6000, 2<<30, 18))
	check(t, cluster.Client.Delete(ctx, pending))
	check(t, cluster.Client.Status().Patch(ctx, running, client.RawPatch(types.MergePatchType, []byte(`{"status": {"phase": "Succeeded"}}`))))
	reports(options, fleet.PackRoom(8000, 2<<30, 20))
	if lists := proxy.Requests().Where(apiproxy.Like(apiproxy.Request{Verb: "list", Resource: "pods"})); len(lists) != 2 {
		t.Errorf("want one list of Pods, in two pages: %v", lists)
	}

	// If the server has lost those events, a new list makes up for them.
	proxy.Intercept(apiproxy.Like(apiproxy.Request{Verb: "watch", Resource: "pods"}), apiproxy.Fail(http.StatusGone))
	proxy.Disconnect()
	addPod("late", "two")
	reports(options, fleet.PackRoom(7000, 2<<30, 19))

	onlyNodes := rbacv1.PolicyRule{Verbs: listAndWatch.Verbs, APIGroups: []string{""}, Resources: []string{"nodes"}}
	options, _ = memberOptions(t, "blind", onlyNodes)
	run(options)
	reports(options, "its account may not list and watch pods")
}
