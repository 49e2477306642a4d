package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/tplsync/tplsync/internal/cli/control"
)

func TestExitCodesOfRequests(t *testing.T) {
	for states, want := range map[string]int{
		"done done":         exitDone,
		"requested":         exitDone,
		"refused refused":   exitRefused,
		"refused done":      exitUnfinished,
		"refused requested": exitUnfinished,
		"held":              exitUnfinished,
		"waiting unhealthy": exitUnfinished,
		"failed applied":    exitUnfinished,
		"done applied":      exitUnhealthy,
		"unhealthy":         exitUnhealthy,
	} {
		var results []*requestResult
		for state := range strings.FieldsSeq(states) {
			results = append(results, &requestResult{Progress: control.Progress{State: control.State(state)}})
		}
		if got := exitCodeFor(results); got != want {
			t.Errorf("%s: got %d, want %d", states, got, want)
		}
	}
}

func TestBadRequestsAreRefusedBeforeConnecting(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for line, want := range map[string]string{
		"sync":                 "name a Subscription",
		"sync web -l a=b":      "cannot be used with -l",
		"resume web -A":        "cannot be used with -l or -A",
		"suspend --selector=":  "the selector is empty",
		"sync -l a=b -l c=d":   "give one selector",
		"sync shop/web":        "give its namespace with -n",
		"sync Web":             "not a valid name",
		"sync web --revision=": "the revision is empty",
		"sync web --revision 3f2a9c1 --wait=false": "cannot be used with --wait=false",
		"rollback -A":             "-A needs -l",
		"rollback web --to=":      "the revision is empty",
		"rollback a b --to 3":     "numbers its own entries",
		"approve web 3f2":         "too short",
		"approve a b 3f2a9c1":     "give the revision with --revision",
		"history -l a=b --diff 1": "the name of one Subscription",
		"suspend web --reason " + strings.Repeat("x", maxSuspendReason+1): "longer than",
	} {
		streams, _, _, stderr := genericiooptions.NewTestIOStreams()
		if code := Run(t.Context(), strings.Fields(line), streams); code != exitRefused || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: got %d, %q; want %q", line, code, stderr, want)
		}
	}
}
