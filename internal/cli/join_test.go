package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// No cluster is configured, so a command line that passed its checks would fail with another message.
func TestJoinRefusesFlagsThatMakeNoSense(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for args, want := range map[string]string{
		"a":                                     "--image is required for an edge, and --member-context",
		"a --member-context=b --image=c":        "--image is for an edge",
		"a --member-context=b --hub-server=c":   "--hub-server is for an edge",
		"a --image=c --member-server=d":         "--member-server needs --member-context",
		"a --image=c --wait=false":              "--wait needs --member-context",
		"a --member-context=":                   "--member-context is empty",
		"a --member-context=b --member-server=": "--member-server is empty",
		"Berlin --member-context=b":             "only lower-case letters",
		strings.Repeat("a", 49) + " --image=c":  "at most 48 characters",
	} {
		streams, _, _, stderr := genericiooptions.NewTestIOStreams()
		if code := Run(t.Context(), strings.Fields("join "+args), streams); code != exitRefused || !strings.Contains(stderr.String(), want) {
			t.Errorf("join %s: got %d and %q, want %q", args, code, stderr, want)
		}
	}
}
