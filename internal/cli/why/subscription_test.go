package why

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/history"
	"github.com/tplsync/tplsync/internal/render/origin"
)

func configMap(namespace, value string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"namespace": namespace, "name": "a"}, "data": map[string]any{"key": value},
	}}
}

func TestTheHistoryNamesTheFileAndTheLastChange(t *testing.T) {
	for name, tc := range map[string]struct {
		// values has the object's value in each entry, the newest first. "-" is no object, and "!" cannot be read.
		values     string
		oldest     int64
		wantFile   string
		wantChange int64
		wantNote   string
	}{
		"an edit":                     {values: "yyx", oldest: 1, wantFile: "3.yaml", wantChange: 2},
		"a value that came back":      {values: "xyx", oldest: 1, wantFile: "3.yaml", wantChange: 3},
		"a later creation":            {values: "xx-", oldest: 1, wantFile: "3.yaml", wantChange: 2},
		"the first apply":             {values: "xx", oldest: 1, wantFile: "2.yaml", wantChange: 1},
		"a change that is not kept":   {values: "xx", oldest: 5, wantFile: "6.yaml", wantNote: "has not changed since entry 5"},
		"an object that has left":     {values: "-x", oldest: 1, wantFile: "1.yaml", wantChange: 1, wantNote: "has left the source"},
		"an entry that can't be read": {values: "x!", oldest: 1, wantFile: "2.yaml", wantNote: "forbidden"},
		"no history":                  {wantNote: "no entry"},
	} {
		var entries []v1alpha1.HistoryEntry
		for i := range tc.values {
			number := tc.oldest + int64(len(tc.values)-1-i)
			entries = append(entries, v1alpha1.HistoryEntry{Number: number, Subject: tc.values[i : i+1], Changes: &v1alpha1.Changes{}})
		}
		read := func(entry v1alpha1.HistoryEntry) (history.Content, error) {
			content := history.Content{Namespace: "shop", Origins: origin.Files{}}
			objects := []*unstructured.Unstructured{configMap("other", "namesake")}
			switch entry.Subject {
			case "!":
				return content, errors.New("forbidden")
			case "-":
			default:
				objects = append(objects, configMap("", entry.Subject))
				content.Origins.Set(objects[1], fmt.Sprintf("%d.yaml", entry.Number))
			}
			content.Views = []history.View{{Objects: objects}}
			return content, nil
		}

		var answer Answer
		addHistory(entries, read, configMap("shop", "live"), &answer)

		var change int64
		if answer.Change != nil {
			change = answer.Change.Number
		}
		notes := strings.Join(answer.Notes, "; ")
		if answer.File != tc.wantFile || change != tc.wantChange || !strings.Contains(notes, tc.wantNote) || (notes == "") != (tc.wantNote == "") {
			t.Errorf("%s: got the file %q, the change %d and the notes %q", name, answer.File, change, notes)
		}
	}
}
