package display

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/pkg/report"
)

// Unified returns the unified diff of an object's YAML. It is empty if the sides are alike.
func Unified(diff report.Diff) (string, error) {
	var labels, texts [2]string
	for i, side := range []struct {
		root   string
		object *unstructured.Unstructured
	}{{"live", diff.Before}, {"wanted", diff.After}} {
		labels[i] = "/dev/null"
		if side.object == nil {
			continue
		}
		text, err := toYAML(side.object)
		if err != nil {
			return "", fmt.Errorf("cannot show %s: %w", diff.Object, err)
		}
		labels[i], texts[i] = escape(path.Join(side.root, diff.Object.Kind, diff.Object.Namespace, diff.Object.Name)), text
	}
	return udiff.Unified(labels[0], labels[1], texts[0], texts[1]), nil
}

// toYAML does not go through JSON as kubectl does, which fails on control characters.
func toYAML(object *unstructured.Unstructured) (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := errors.Join(encoder.Encode(object.Object), encoder.Close())
	return text.String(), err
}

// Diff writes what Unified returned.
func (s *Screen) Diff(unified string) {
	if unified == "" {
		return
	}
	var text strings.Builder
	for i, line := range strings.Split(strings.TrimSuffix(unified, "\n"), "\n") {
		var colour Colour
		switch {
		case i < 2:
			colour = bold
		case strings.HasPrefix(line, "@@"):
			colour = cyan
		case strings.HasPrefix(line, "+"):
			colour = Green
		case strings.HasPrefix(line, "-"):
			colour = red
		}
		text.WriteString(s.out.paint(colour, line) + "\n")
	}
	s.write(text.String() + "\n")
}
