package engine_test

import (
	"bytes"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"
)

// An object is a template or a live object.
type object = *unstructured.Unstructured

const (
	ownNamespace = "Namespace/$NS"
	widgetsCRD   = "CustomResourceDefinition/widgets.$NS.example"
)

// kinds spares a reference its API version and scope.
var kinds = map[string]struct {
	apiVersion string
	cluster    bool
}{
	"APIService":                     {"apiregistration.k8s.io/v1", true},
	"ClusterRole":                    {"rbac.authorization.k8s.io/v1", true},
	"ConfigMap":                      {"v1", false},
	"CustomResourceDefinition":       {"apiextensions.k8s.io/v1", true},
	"Deployment":                     {"apps/v1", false},
	"Event":                          {"v1", false},
	"Gateway":                        {"gateway.networking.k8s.io/v1", false},
	"HorizontalPodAutoscaler":        {"autoscaling/v2", false},
	"Job":                            {"batch/v1", false},
	"MutatingWebhookConfiguration":   {"admissionregistration.k8s.io/v1", true},
	"Namespace":                      {"v1", true},
	"NetworkPolicy":                  {"networking.k8s.io/v1", false},
	"PersistentVolume":               {"v1", true},
	"PersistentVolumeClaim":          {"v1", false},
	"Pod":                            {"v1", false},
	"Role":                           {"rbac.authorization.k8s.io/v1", false},
	"RoleBinding":                    {"rbac.authorization.k8s.io/v1", false},
	"Secret":                         {"v1", false},
	"Service":                        {"v1", false},
	"ServiceAccount":                 {"v1", false},
	"StatefulSet":                    {"apps/v1", false},
	"ValidatingWebhookConfiguration": {"admissionregistration.k8s.io/v1", true},
	"Widget":                         {"$NS.example/v1", false},
}

// build makes a template with no namespace, and lays merge patches in YAML over it.
func build(kind, name, body string, patches ...string) object {
	data := fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, "metadata": {"name": %q}}`, kinds[kind].apiVersion, kind, name)
	for _, patch := range append([]string{body}, patches...) {
		var err error
		data, err = jsonpatch.MergePatch(data, toJSON(patch))
		utilruntime.Must(err)
	}
	return fromJSON(data)
}

func toJSON(text string) []byte {
	data, err := yaml.YAMLToJSON([]byte(text))
	utilruntime.Must(err)
	return data
}

func fromJSON(data []byte) object {
	o := &unstructured.Unstructured{}
	utilruntime.Must(o.UnmarshalJSON(data))
	return o
}

// expanded returns a copy of o in which $NS is replaced.
func (e *env) expanded(o object) object {
	data, err := o.MarshalJSON()
	utilruntime.Must(err)
	if !bytes.Contains(data, []byte("$NS")) {
		return o.DeepCopy()
	}
	return fromJSON([]byte(e.expand(string(data))))
}

// Patches for the builders below, and for edits.

func annotated(key, value string) string {
	return fmt.Sprintf("metadata: {annotations: {%q: %q}}", key, value)
}

func labelled(key, value string) string {
	return fmt.Sprintf("metadata: {labels: {%q: %q}}", key, value)
}

func inNamespace(name string) string { return "metadata: {namespace: " + name + "}" }
func value(text string) string       { return fmt.Sprintf("data: {key: %q}", text) }

const (
	immutable   = "immutable: true"
	finalizer   = "metadata: {finalizers: [example.com/cleanup]}"
	noFinalizer = "metadata: {finalizers: null}"
	containers  = "containers: [{name: app, image: registry.example/app:1}]"
)

func namespace(name string, patches ...string) object {
	return build("Namespace", name, "{}", patches...)
}

// configMap has the one entry key: "1".
func configMap(name string, patches ...string) object {
	return build("ConfigMap", name, value("1"), patches...)
}

// configMaps are named prefix-0, prefix-1 and so on.
func configMaps(prefix string, n int, patches ...string) []object {
	maps := make([]object, n)
	for i := range maps {
		maps[i] = configMap(fmt.Sprint(prefix, "-", i), patches...)
	}
	return maps
}

func secret(name string, patches ...string) object {
	return build("Secret", name, "stringData: {key: first}", patches...)
}

func service(name string, patches ...string) object {
	return build("Service", name, "spec: {selector: {app: web}, ports: [{name: http, port: 80}]}", patches...)
}

// invalidService is refused by the server, for good.
func invalidService(name string) object { return service(name, "spec: {ports: [{port: 70000}]}") }

func workload(kind, name string, patches ...string) object {
	const body = "spec: {selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: {%[2]s}}}"
	return build(kind, name, fmt.Sprintf(body, name, containers), patches...)
}

func deployment(name string, patches ...string) object {
	return workload("Deployment", name, patches...)
}

// job is left alone by the Job controller, so that a test can set its status.
func job(name string, patches ...string) object {
	return build("Job", name, "spec: {managedBy: example.com/by-hand, template: {spec: {restartPolicy: Never, "+containers+"}}}", patches...)
}

func volumeClaim(name string, patches ...string) object {
	const body = "spec: {storageClassName: slow, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	return build("PersistentVolumeClaim", name, body, patches...)
}

func volume(name string, patches ...string) object {
	const body = "spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: example.com, volumeHandle: one}}"
	return build("PersistentVolume", name, body, patches...)
}

func role(name string) object {
	return build("Role", name, `rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`)
}

// roleBinding gives the role of its name to the account of its name.
func roleBinding(name string) object {
	const body = "{roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}, subjects: [{kind: ServiceAccount, name: %[1]s, namespace: $NS}]}"
	return build("RoleBinding", name, fmt.Sprintf(body, name))
}

// idleWebhook matches no resource, so it is never called.
func idleWebhook(kind, clientConfig string, patches ...string) object {
	const body = "webhooks: [{name: idle.$NS.example, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: $NS, name: none}, %s}}]"
	return build(kind, "$NS", fmt.Sprintf(body, clientConfig), patches...)
}

// crdVersion is an entry of a CRD's versions. With no fields, its spec takes any.
func crdVersion(name, flags, fields string) string {
	spec := "x-kubernetes-preserve-unknown-fields: true"
	if fields != "" {
		spec = "properties: {" + fields + "}"
	}
	return fmt.Sprintf("{name: %s, %s, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, %s}}}}}", name, flags, spec)
}

const (
	stored   = "served: true, storage: true"
	served   = "served: true, storage: false"
	unserved = "served: false, storage: false"
)

func crd(patches ...string) object {
	body := "spec: {group: $NS.example, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [" + crdVersion("v1", stored, "") + "]}"
	return build("CustomResourceDefinition", "widgets.$NS.example", body, patches...)
}

func widget(name string, patches ...string) object {
	return build("Widget", name, "spec: {size: 1}", patches...)
}
