package kube

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestAPageIsReadInAnyOrderOfItsFields(t *testing.T) {
	const head, items = `"kind":"PodList","apiVersion":"v1","metadata":{"continue":"c"}`, `"items":[{"n":1},{"kind":"Own","n":2.5}]`
	for body, want := range map[string]string{
		"{" + head + "," + items + "}":                   "[v1 Pod int64  Own float64] c",
		"{" + items + `,"other":[{}],` + head + "}":      "[ Own float64 v1 Pod int64] c",
		"{" + head + `,"items":null}`:                    "[] c",
		"{" + head + "}":                                 "[] c",
		"{" + head + "," + items:                         "error",
		"{" + head + "," + items[:len(items)-1]:          "error",
		"{" + head + `,"items":{}}`:                      "error",
		"{" + head + `,"items":[1]}`:                     "error",
		"":                                               "error",
		"<html>a proxy's page, with the code 200</html>": "error",
	} {
		var seen []string
		p := page{visit: func(o *unstructured.Unstructured) bool {
			seen = append(seen, fmt.Sprintf("%s %s %T", o.GetAPIVersion(), o.GetKind(), o.Object["n"]))
			return true
		}}
		got := "error"
		if p.decode([]byte(body)) == nil {
			got = fmt.Sprint(seen, " ", p.GetContinue())
		}
		if got != want {
			t.Errorf("%s gives %q, want %q", body, got, want)
		}
	}
}
