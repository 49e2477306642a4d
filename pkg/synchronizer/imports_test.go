package synchronizer_test

import (
	"os/exec"
	"strings"
	"testing"
)

// The linter sees direct imports only.
func TestTheLibraryPullsInNoRenderer(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../...").Output()
	if err != nil || !strings.Contains(string(packages), "k8s.io/client-go/rest\n") {
		t.Fatalf("go list: %v\n%s", err, packages)
	}
	for name := range strings.FieldsSeq(string(packages)) {
		for _, heavy := range []string{"helm.sh/", "github.com/go-git/", "sigs.k8s.io/kustomize/", "github.com/google/cel-go/", "oras.land/"} {
			if strings.HasPrefix(name, heavy) {
				t.Errorf("importing pkg/... pulls in %s", name)
			}
		}
	}
}
