package placement

import (
	"archive/tar"
	"bytes"
	"context"
	"maps"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/compress"
	"github.com/tplsync/tplsync/internal/controller/placement/plan"
	"github.com/tplsync/tplsync/internal/pipeline"
	"github.com/tplsync/tplsync/internal/render"
	renderworker "github.com/tplsync/tplsync/internal/render/worker"
	"github.com/tplsync/tplsync/internal/testing/testsource"
)

// noHeartbeats leaves every Lease empty.
type noHeartbeats struct{ client.Reader }

func (noHeartbeats) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return nil
}

func labelledMember(name, zone string) *plan.Member {
	cluster := &v1alpha1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"zone": zone, "rack": name}}}
	return &plan.Member{Cluster: cluster, Admission: plan.Admitted, Deliverer: plan.CurrentDeliverer}
}

// packedChart returns a chart as "helm package" stores it.
func packedChart(t *testing.T, name string, templates map[string]string) string {
	t.Helper()
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for path, text := range testsource.Chart(name, "1.0.0", templates) {
		if err := writer.WriteHeader(&tar.Header{Name: name + "/" + path, Size: int64(len(text))}); err != nil {
			t.Fatal(err)
		}
		_, _ = writer.Write([]byte(text)) // It writes to memory.
	}
	_ = writer.Close()
	return string(compress.Compress(archive.Bytes()))
}

func TestOnlyTheMemberVariablesInUseSetMembersApart(t *testing.T) {
	showing := func(text string) map[string]string {
		return map[string]string{"a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {text: '" + text + "'}}"}
	}
	const zone = "${member_label_zone}"
	withDependency := testsource.Chart("shop", "1.0.0", showing("1"))
	withDependency["charts/db-1.0.0.tgz"] = packedChart(t, "db", showing(zone))
	on := map[string]string{"A": "a"}
	pool := renderworker.NewPool(renderworker.DefaultLimits())
	t.Cleanup(pool.Close)

	for name, tc := range map[string]struct {
		files, variables map[string]string
		values, patch    string
		usesZone         bool
	}{
		"objects":                    {files: showing(zone + " $${member_name}"), variables: on, usesZone: true},
		"objects, without variables": {files: showing(zone)},
		"a patch replaces the use":   {files: showing(zone), variables: on, patch: "data: {text: '${A}'}"},
		"the user's variable":        {files: showing(zone), variables: map[string]string{"member_label_zone": "a"}},
		"values":                     {files: testsource.Chart("shop", "1.0.0", showing("1")), values: `{"a": "` + zone + `"}`, usesZone: true},
		"a template":                 {files: testsource.Chart("shop", "1.0.0", showing(zone)), variables: on, usesZone: true},
		"a template, no variables":   {files: testsource.Chart("shop", "1.0.0", showing(zone))},
		"a chart's patch":            {files: testsource.Chart("shop", "1.0.0", showing("1")), variables: on, patch: "data: {a: '" + zone + "'}", usesZone: true},
		"a packed dependency":        {files: withDependency, variables: on, usesZone: true},
	} {
		t.Run(name, func(t *testing.T) {
			repository := testsource.NewGit(t, testsource.Options{})
			repository.Commit(tc.files)
			order := syncState{annotation: "x"}.order()
			sub := order.Subscription
			sub.Name = "shop"
			sub.Spec.Source.Git.URL = repository.URL
			sub.Spec.Variables = tc.variables
			if tc.values != "" {
				sub.Spec.Values = &runtime.RawExtension{Raw: []byte(tc.values)}
			}
			if tc.patch != "" {
				sub.Spec.Patches = []v1alpha1.Patch{{Target: v1alpha1.Selector{Name: "a"}, Patch: tc.patch}}
			}
			revision, err := pipeline.New(pipeline.Options{Renderer: render.NewRenderer(pool)}).Resolve(t.Context(), sub, nil)
			if err != nil {
				t.Fatal(err)
			}
			order.Revision = &revision

			prep := &preparer{hub: hubClient{cache: noHeartbeats{}}, order: order, snapshot: &plan.Snapshot{}, content: contentFor(order, nil)}
			a, b, c := labelledMember("a", "north"), labelledMember("b", "north"), labelledMember("c", "south")
			for _, m := range []*plan.Member{a, b, c} {
				m.Desired.Input = prep.content.variants.of(m).input(m)
				prep.preparePayload(t.Context(), m)
				if m.Payload == nil {
					t.Fatal(m.Problem)
				}
			}
			if a.Payload != b.Payload || (a.Payload != c.Payload) != tc.usesZone || len(prep.content.renders) > 1 {
				t.Errorf("got the payloads %p, %p and %p from %d renders", a.Payload, b.Payload, c.Payload, len(prep.content.renders))
			}
			if plain := prep.content.variants.of(a).wanted.String(); (a.Desired.Input != plain) != tc.usesZone {
				t.Errorf("the input is %s, and without member variables %s", a.Desired.Input, plain)
			}

			// New content has rendered nothing, as after a restart.
			a.Delivery = &v1alpha1.Delivery{Spec: v1alpha1.DeliverySpec{Input: a.Desired.Input}}
			original := a.Cluster.Labels
			for key, wantSent := range map[string]bool{"rack": false, "new": false, "zone": tc.usesZone} {
				a.Cluster.Labels = maps.Clone(original)
				a.Cluster.Labels[key] = "changed"
				if sent := contentFor(order, nil).variants.of(a).input(a) != a.Delivery.Spec.Input; sent != wantSent {
					t.Errorf("a change of the label %s is sent: %t, want %t", key, sent, wantSent)
				}
			}
		})
	}
}
