package state

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
)

// SecretNames returns the names at the rule's secrets paths, sorted. A path leads to a name,
// to a reference with a name, or to a list of either.
func (r *Rule) SecretNames(object *unstructured.Unstructured) []string {
	var names []string
	for _, pattern := range r.secrets {
		for _, path := range pattern.Expand(object.Object) {
			value, _ := path.Get(object.Object)
			names = append(names, secretNamesIn(value, object.GetNamespace())...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func secretNamesIn(value any, namespace string) []string {
	switch value := value.(type) {
	case string:
		if len(validation.IsDNS1123Subdomain(value)) == 0 {
			return []string{value}
		}
	case map[string]any:
		if isUnsetOr(value["kind"], "Secret") && isUnsetOr(value["namespace"], namespace) {
			return secretNamesIn(value["name"], namespace)
		}
	case []any:
		var names []string
		for _, item := range value {
			names = append(names, secretNamesIn(item, namespace)...)
		}
		return names
	}
	return nil
}

func isUnsetOr(value any, want string) bool { return value == nil || value == "" || value == want }

// WithSecrets returns the entry with copies of the Secrets in place of those that it had.
func (e Entry) WithSecrets(secrets []*unstructured.Unstructured) Entry {
	e.Secrets = nil
	if len(secrets) == 0 {
		return e
	}
	copies := make([]map[string]any, len(secrets))
	for i, secret := range secrets {
		copies[i] = portable(secret).Object
	}
	e.Secrets, _ = json.Marshal(copies) // They came as JSON.
	return e
}

// SavedSecrets returns the entry's Secrets by name. Nothing else is taken from the list, and
// nothing from another namespace, because an agent has written it.
func (e Entry) SavedSecrets() map[string]*unstructured.Unstructured {
	var list []*unstructured.Unstructured
	if err := json.Unmarshal(e.Secrets, &list); err != nil {
		return nil
	}
	secrets := map[string]*unstructured.Unstructured{}
	for _, secret := range list {
		if secret != nil && secret.GetAPIVersion() == "v1" && secret.GetKind() == "Secret" && secret.GetNamespace() == e.Namespace {
			secrets[secret.GetName()] = secret
		}
	}
	return secrets
}
