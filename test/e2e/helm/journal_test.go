package helm

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/tplsync/tplsync/internal/testing/apiproxy"
)

// journal lists what one tool has changed in the cluster, and what the kubelet has run
// for it. It leaves out the tools' own bookkeeping, and writes that change nothing.
type journal struct {
	client    dynamic.Interface
	namespace string

	mu      sync.Mutex
	entries []entry
	// written has every object that the tool has written, as it was after the last write.
	written map[address]object
	// generated has the random names and values, in the order in which they first appeared.
	generated []string
}

type entry struct {
	text   string
	isHook bool
}

type address struct {
	resource        schema.GroupResource
	namespace, name string
}

// object is what is compared of an object in the cluster.
type object struct {
	// name reads "Kind/name".
	name    string
	version string
	text    string
	isHook  bool
}

func (j *journal) note(e entry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, e)
}

func (j *journal) has(text string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.ContainsFunc(j.entries, func(e entry) bool { return e.text == text })
}

// forward lets the server carry out a write, and notes its effect. The lock is held
// throughout, so that nothing that the write causes is noted before it.
func (j *journal) forward(exchange apiproxy.Exchange) *httptest.ResponseRecorder {
	j.mu.Lock()
	defer j.mu.Unlock()
	answer := httptest.NewRecorder()
	exchange.HTTP.Header.Del("Accept-Encoding")
	exchange.Server.ServeHTTP(answer, exchange.HTTP)
	if answer.Code >= http.StatusMultipleChoices || isBookkeeping(exchange.Request) {
		return answer
	}
	if err := j.noteWrite(exchange.Request, answer); err != nil {
		j.entries = append(j.entries, entry{text: fmt.Sprintf("%s in %s: %v", exchange.Request, j.namespace, err)})
	}
	return answer
}

func (j *journal) noteWrite(request apiproxy.Request, answer *httptest.ResponseRecorder) error {
	var answered metav1.PartialObjectMetadata
	_ = json.Unmarshal(answer.Body.Bytes(), &answered) // Only bookkeeping uses another encoding.
	at := address{
		resource:  schema.GroupResource{Group: request.Group, Resource: request.Resource},
		namespace: request.Namespace,
		name:      cmp.Or(request.Name, answered.Name),
	}
	before, isKnown := j.written[at]
	if request.Verb == "delete" && isKnown {
		j.entries = append(j.entries, entry{text: "delete " + before.name, isHook: before.isHook})
	}
	if request.Verb == "delete" || at.name == "" {
		return nil
	}
	after, found, err := j.read(at, request.Version)
	if !found {
		return err
	}
	j.written[at] = after
	if answer.Code == http.StatusCreated {
		j.entries = append(j.entries, entry{text: "create " + after.name, isHook: after.isHook})
	} else if after.text != before.text {
		j.entries = append(j.entries, entry{text: "update " + after.name, isHook: after.isHook})
	}
	return nil
}

func isBookkeeping(request apiproxy.Request) bool {
	groups := []string{"tplsync.io", "authorization.k8s.io", "authentication.k8s.io", "coordination.k8s.io"}
	return slices.Contains(groups, request.Group) || request.Resource == "events"
}

// read does not find the Secrets in which the tools keep their records and their history.
func (j *journal) read(at address, version string) (_ object, found bool, _ error) {
	live, err := j.client.Resource(at.resource.WithVersion(version)).Namespace(at.namespace).Get(context.Background(), at.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return object{}, false, nil
	}
	if err != nil {
		return object{}, false, err
	}
	secretType, _, _ := unstructured.NestedString(live.Object, "type")
	if secretType == "helm.sh/release.v1" || secretType == "tplsync.io/record" || secretType == "tplsync.io/history" {
		return object{}, false, nil
	}
	if live.GetGenerateName() != "" && !slices.Contains(j.generated, live.GetName()) {
		j.generated = append(j.generated, live.GetName())
	}
	read := object{name: j.neutral(live.GetKind() + "/" + live.GetName()), version: version, isHook: isHook(live)}
	uid := string(live.GetUID())
	removeClusterFields(live)
	removeOwnerMarks(live)
	removeDefaultedJobLabels(live)
	decodeSecret(live)
	text, err := yaml.Marshal(live.Object)
	read.text = j.neutral(strings.ReplaceAll(string(text), uid, "UID"))
	return read, true, err
}

// randomValue matches what the charts of these tests generate.
var randomValue = regexp.MustCompile(`random-[A-Za-z0-9]{16}`)

// neutral replaces what must differ between two sides. A random value becomes its
// number, so two sides are equal only if they keep and renew it at the same steps.
func (j *journal) neutral(text string) string {
	for _, value := range randomValue.FindAllString(text, -1) {
		if !slices.Contains(j.generated, value) {
			j.generated = append(j.generated, value)
		}
	}
	for i, value := range j.generated {
		text = strings.ReplaceAll(text, value, fmt.Sprint("generated-", i+1))
	}
	return strings.ReplaceAll(text, j.namespace, namespaceMarker)
}

func isHook(live *unstructured.Unstructured) bool {
	annotations := live.GetAnnotations()
	return cmp.Or(annotations["helm.sh/hook"], annotations["tplsync.io/hook"], annotations["argocd.argoproj.io/hook"]) != ""
}

// removeClusterFields removes what the API server and its controllers choose.
func removeClusterFields(live *unstructured.Unstructured) {
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(live.Object, "metadata", field)
	}
	unstructured.RemoveNestedField(live.Object, "metadata", "annotations", "deployment.kubernetes.io/revision")
	unstructured.RemoveNestedField(live.Object, "status")
	if address, _, _ := unstructured.NestedString(live.Object, "spec", "clusterIP"); address != "None" {
		unstructured.RemoveNestedField(live.Object, "spec", "clusterIP")
		unstructured.RemoveNestedField(live.Object, "spec", "clusterIPs")
	}
}

func decodeSecret(live *unstructured.Unstructured) {
	if live.GetKind() != "Secret" {
		return
	}
	data, _ := live.Object["data"].(map[string]any)
	for key, value := range data {
		encoded, _ := value.(string)
		decoded, _ := base64.StdEncoding.DecodeString(encoded) // The server has checked it.
		data[key] = string(decoded)
	}
}

// take returns the entries since the last call.
func (j *journal) take() []entry {
	j.mu.Lock()
	defer j.mu.Unlock()
	entries := j.entries
	j.entries = nil
	return entries
}

// lines sorts the entries between two of hooks, because ordinary objects have no order among themselves.
func lines(entries []entry) []string {
	var lines []string
	sortFrom := 0
	for _, e := range entries {
		if e.isHook {
			lines = append(lines, "hook: "+e.text)
			sortFrom = len(lines)
			continue
		}
		lines = append(lines, e.text)
		slices.Sort(lines[sortFrom:])
	}
	return lines
}

// liveObjects reads again every object that the tool has ever written, and returns those that exist.
func (j *journal) liveObjects() (map[string]object, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	live := map[string]object{}
	for at, written := range j.written {
		now, found, err := j.read(at, written.version)
		if err != nil {
			return nil, err
		}
		if found {
			live[now.name] = now
		}
	}
	return live, nil
}
