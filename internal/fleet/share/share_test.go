package share

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet"
)

const (
	claim     = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}`
	namespace = `{apiVersion: v1, kind: Namespace, metadata: {name: shop}}`
	database  = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 3, volumeClaimTemplates: [{}],
		persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}}`
)

func web(metadata, spec string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, %s}, spec: {%s}}`, metadata, spec)
}

func templates(t *testing.T, texts ...string) Templates {
	t.Helper()
	result := Templates{Namespace: "shop", ScalePaths: fleet.ScalePaths{{Group: "a.example", Kind: "Pool"}: ".spec.size"}}
	for _, text := range texts {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(text), object); err != nil {
			t.Fatal(err)
		}
		result.Objects = append(result.Objects, object)
	}
	return result
}

func TestWorkloads(t *testing.T) {
	for _, c := range []struct {
		name    string
		objects []string
		want    string
	}{
		{"one replica by default", []string{web("", ""), claim}, "Deployment shop/web 1 {0 0}"},
		{"requests, limits and init containers", []string{web("namespace: other", `replicas: 4, template: {spec: {
			initContainers: [{resources: {requests: {memory: 1Ki}}}],
			containers: [{resources: {requests: {cpu: 100m}, limits: {cpu: 2}}}, {resources: {limits: {cpu: 1}}}]}}`)}, "Deployment other/web 4 {1100 1024}"},
		{"a kind of the members", []string{`{apiVersion: a.example/v1, kind: Pool, metadata: {name: p}, spec: {size: 5}}`}, "Pool shop/p 5 {0 0}"},
		{"one without a number", []string{`{apiVersion: a.example/v1, kind: Pool, metadata: {name: p}}`}, "Pool shop/p is not divided, because it does not set .spec.size"},
		{"a kind of the source", []string{
			`{apiVersion: b.example/v1, kind: Crew, metadata: {name: c}, spec: {heads: 2}}`,
			`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {group: b.example, names: {kind: Crew},
				versions: [{}, {subresources: {scale: {specReplicasPath: .spec.heads}}}]}}`,
		}, "Crew shop/c 2 {0 0}"},
		{"a hook", []string{web("annotations: {helm.sh/hook: test}", "replicas: 2")}, ""},
		{"text", []string{web("", "replicas: '2'")}, "Deployment shop/web cannot be divided: .spec.replicas must be a whole number from 0 to 100000"},
		{"too many", []string{web("", "replicas: 100001")}, "Deployment shop/web cannot be divided: .spec.replicas must be a whole number from 0 to 100000"},
		{"ignored", []string{web("annotations: {tplsync.io/ignore: .spec}", "")}, "Deployment shop/web cannot be divided: .spec is ignored"},
		{"create-only", []string{web("annotations: {tplsync.io/mode: create-only}", "")}, "Deployment shop/web cannot be divided: its mode is create-only"},
		{"KEDA", []string{web("", ""), `{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: s}, spec: {scaleTargetRef: {name: web}}}`},
			"Deployment shop/web cannot be divided: ScaledObject s would scale it on each member; remove that, or placement.replicas"},
	} {
		workloads, lines, err := templates(t, c.objects...).Workloads()
		for _, w := range workloads {
			lines = append(lines, fmt.Sprint(w.Name, " ", w.Total, " ", w.Requests))
		}
		if err != nil {
			lines = append(lines, err.Error())
		}
		if got := strings.Join(lines, "; "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestApply(t *testing.T) {
	webShare := v1alpha1.Share{Divided: true, Workloads: []v1alpha1.WorkloadShare{{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web", Replicas: 2, Total: 6}}}
	vacate := v1alpha1.Share{Vacate: true}
	for _, c := range []struct {
		name    string
		share   v1alpha1.Share
		objects []string
		want    []string
		says    string
	}{
		{"a share", webShare, []string{web("", "replicas: 6"), claim}, []string{web("", "replicas: 2"), claim}, ""},
		{"a member's own number", webShare, []string{web("", "replicas: 9")}, []string{web("", "replicas: 2")}, "has 9 replicas in this member's objects"},
		{"a workload without a share", webShare, []string{database}, nil, "the hub has not divided StatefulSet shop/db"},
		{"claims are retained", v1alpha1.Share{}, []string{database}, []string{strings.Replace(database, "Delete", "Retain, whenDeleted: Retain", 1)}, "retains its claims"},
		{"vacating keeps claims", vacate, []string{namespace, web("", ""), claim}, []string{namespace, claim}, ""},
		{"and the Namespace of a StatefulSet's", vacate, []string{namespace, strings.Replace(database, "Delete", "Retain", 1)}, []string{namespace}, ""},
		{"and one that could take its claims along", vacate, []string{database},
			[]string{strings.NewReplacer("Delete", "Retain, whenDeleted: Retain", "replicas: 3", "replicas: 0").Replace(database)}, ""},
		{"and nothing else", vacate, []string{namespace, web("", "")}, nil, ""},
	} {
		given := templates(t, c.objects...)
		objects, notes, err := given.Apply(c.share)
		says := strings.Join(notes, "; ")
		if err != nil {
			says = err.Error()
		}
		if text(objects) != text(templates(t, c.want...).Objects) || !strings.Contains(says, c.says) || (says == "") != (c.says == "") {
			t.Errorf("%s: got %s and %q", c.name, text(objects), says)
		}
		if text(given.Objects) != text(templates(t, c.objects...).Objects) {
			t.Errorf("%s: the given objects were changed", c.name)
		}
	}
}

func text(objects []*unstructured.Unstructured) string {
	var all strings.Builder
	for _, object := range objects {
		fmt.Fprintln(&all, object.Object)
	}
	return all.String()
}
