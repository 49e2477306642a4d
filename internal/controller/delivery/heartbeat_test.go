package delivery

import (
	"fmt"
	"maps"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	cluster := testcluster.Shared(t)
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
