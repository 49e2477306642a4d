package release

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/internal/kube/objjson"
	"github.com/tplsync/tplsync/internal/render"
	"github.com/tplsync/tplsync/internal/render/lookup"
)

// withCurrentGenerated renders a revision a second time, to find the values that the chart
// generates, and gives those the values that are in use.
func withCurrentGenerated(ctx context.Context, request Request, next header, rendered render.Result, stored state) (render.Result, error) {
	again, err := renderRevision(ctx, request, next)
	if err != nil {
		return render.Result{}, err
	}
	// The cluster comes first, because the stored revision may have failed before it was applied.
	live, err := readLive(ctx, request, withGenerated(rendered.Objects, again.Objects))
	if err != nil {
		return render.Result{}, err
	}
	changed := keepGenerated(rendered.Objects, again.Objects, slices.Concat(stored.Objects, live))
	if len(changed) > 0 {
		rendered.Notes = append(rendered.Notes, "the rollback has kept the values that the chart generated in "+strings.Join(changed, ", "))
		rendered.Secrets = slices.Concat(rendered.Secrets, stored.Secrets)
	}
	return rendered, nil
}

// readLive returns those of a chart's objects that exist, with the namespaces that the chart gives them.
func readLive(ctx context.Context, request Request, objects []*unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	find := request.Cluster.NewLookup()
	var found []*unstructured.Unstructured
	for _, object := range objects {
		if object.GetName() == "" {
			continue
		}
		query := lookup.Query{
			APIVersion: object.GetAPIVersion(),
			Kind:       object.GetKind(),
			Namespace:  cmp.Or(object.GetNamespace(), request.Chart.Options.Namespace),
			Name:       object.GetName(),
		}
		answer, err := find(ctx, query)
		if err != nil {
			return nil, err
		}
		if answer.Outcome != lookup.Found {
			continue
		}
		content, err := objjson.Decode(answer.JSON)
		if err != nil {
			return nil, err
		}
		if query.IsSecret() {
			content["stringData"] = decodedData(content)
		}
		live := &unstructured.Unstructured{Object: content}
		live.SetNamespace(object.GetNamespace())
		found = append(found, live)
	}
	return found, nil
}

// decodedData returns a Secret's data as a chart would write it under stringData.
func decodedData(secret map[string]any) map[string]any {
	data, _, _ := unstructured.NestedStringMap(secret, "data")
	decoded := make(map[string]any, len(data))
	for key, value := range data {
		plain, _ := base64.StdEncoding.DecodeString(value) // The server has encoded it.
		decoded[key] = string(plain)
	}
	return decoded
}
