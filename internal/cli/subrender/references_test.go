package subrender

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/pipeline"
)

func TestConcurrentRendersReadAnInputOnceForEachUser(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.Header.Get("Impersonate-User") == "refused" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "Secret"}`)
	}))
	defer server.Close()
	renderer, err := New(Options{Cluster: &rest.Config{Host: server.URL}})
	if err != nil {
		t.Fatal(err)
	}
	defer renderer.Close()
	sub := &v1alpha1.Subscription{}
	sub.Namespace = "shop"
	sub.Spec.VariablesFrom = []v1alpha1.VariablesReference{{Kind: v1alpha1.ValuesSecret, Name: "settings"}}

	var group sync.WaitGroup
	for range 20 {
		for _, user := range []string{"allowed", "refused"} {
			group.Go(func() {
				account := &rest.Config{Host: server.URL, Impersonate: rest.ImpersonationConfig{UserName: user}}
				_, err := renderer.As(account).Resolve(t.Context(), sub, pipeline.Substitute{}, nil)
				if user == "allowed" && err != nil || user == "refused" && !apierrors.IsForbidden(err) {
					t.Errorf("as %s: got the error %v", user, err)
				}
			})
		}
	}
	group.Wait()
	if got := requests.Load(); got != 2 {
		t.Errorf("got %d requests, want 2", got)
	}
}
