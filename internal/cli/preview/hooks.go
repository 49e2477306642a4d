package preview

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/extension"
	"github.com/tplsync/tplsync/pkg/report"
)

// This file says which hooks run where the engine cannot be asked. Like the engine's dry run, it
// assumes that the change succeeds. It leaves out a chart's tests.

type operation int

const (
	install operation = iota
	upgrade
	purge
)

// phases has the phase in which a value of tplsync's, Helm's or Argo CD's hook annotation runs.
var phases = map[operation]map[string]string{
	install: {
		"pre-apply": "pre-apply", "pre-install": "pre-apply", "presync": "pre-apply", "sync": "apply",
		"post-apply": "post-apply", "post-install": "post-apply", "postsync": "post-apply",
	},
	upgrade: {
		"pre-apply": "pre-apply", "pre-upgrade": "pre-apply", "presync": "pre-apply", "sync": "apply",
		"post-apply": "post-apply", "post-upgrade": "post-apply", "postsync": "post-apply",
	},
	purge: {
		"pre-purge": "pre-purge", "pre-delete": "pre-purge", "predelete": "pre-purge",
		"post-purge": "post-purge", "post-delete": "post-purge", "postdelete": "post-purge",
	},
}

func operationOf(q question) operation {
	if q.target.had {
		return upgrade
	}
	return install
}

func hookEntries(objects []*unstructured.Unstructured, during operation) []*entry {
	var entries []*entry
	for _, object := range objects {
		for value := range strings.SplitSeq(hookEvents(object.GetAnnotations()), ",") {
			if phase := phases[during][strings.ToLower(strings.TrimSpace(value))]; phase != "" {
				e := entryFor(object, report.Created)
				e.Hook = phase
				entries = append(entries, e)
			}
		}
	}
	return entries
}

// hookEvents returns the annotation that counts. tplsync's comes before Helm's, and Helm's before Argo CD's.
func hookEvents(annotations map[string]string) string {
	for _, name := range []string{extension.AnnotationHook, mark.HelmHook, mark.ArgoHook} {
		if events, found := annotations[name]; found && mark.IsHook(annotations) {
			return events
		}
	}
	return ""
}
