package state

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/internal/base/digest"
	"github.com/tplsync/tplsync/internal/kube/mark"
)

// ChangeOf identifies templates to the hooks. As in the engine, a change of rules is none.
// The engine's own digest would include the holds, so each change of role would run the hooks again.
func ChangeOf(templates []*unstructured.Unstructured) string {
	withoutRules := make([]*unstructured.Unstructured, len(templates))
	for i, template := range templates {
		withoutRules[i] = mark.WithoutRules(template)
	}
	return digest.Of(withoutRules)
}
