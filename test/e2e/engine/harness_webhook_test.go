package engine_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// mutate has a webhook on loopback patch the objects of a core resource in the
// env's namespace, on the given operations. It returns once a dry run of probe reaches the webhook.
func (e *env) mutate(resource, operations string, probe object, patch func() string) {
	e.t.Helper()
	var called atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		called.Store(true)
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, Patch: toJSON(patch()), PatchType: new(admissionv1.PatchTypeJSONPatch),
		}
		_ = json.NewEncoder(w).Encode(review) // The API server reports an answer that it did not get.
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	e.t.Cleanup(server.Close)

	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	configuration := e.placed(build("MutatingWebhookConfiguration", "$NS", fmt.Sprintf(`
webhooks:
- name: mutate.$NS.example
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 30
  clientConfig: {url: %q, caBundle: %s}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [%s], operations: [%s]}]`,
		server.URL, base64.StdEncoding.EncodeToString(authority), resource, operations)))
	e.create(configuration)
	e.t.Cleanup(func() { e.must(e.cluster.Client.Delete(context.Background(), configuration)) })

	e.await("the webhook is called", func() bool {
		e.must(e.cluster.Client.Create(e.t.Context(), e.placed(probe), client.DryRunAll))
		return called.Load()
	})
}
