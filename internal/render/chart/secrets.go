package chart

import "regexp"

var secretKey = regexp.MustCompile(`(?i)passw|passphrase|secret|token|credential|private|(key|auth|pass|dsn)s?$`)

// secretValues returns the strings at or below a key that sounds secret. Masking
// every value would take the chart's own name out of its errors.
func secretValues(value any, secret bool) []string {
	var found []string
	switch value := value.(type) {
	case string:
		if secret {
			found = append(found, value)
		}
	case []any:
		for _, item := range value {
			found = append(found, secretValues(item, secret)...)
		}
	case map[string]any:
		for key, item := range value {
			found = append(found, secretValues(item, secret || secretKey.MatchString(key))...)
		}
	}
	return found
}

// withoutSecrets returns a copy of value that lacks the keys that sound secret.
func withoutSecrets(value any) any {
	switch value := value.(type) {
	case []any:
		kept := make([]any, len(value))
		for i, item := range value {
			kept[i] = withoutSecrets(item)
		}
		return kept
	case map[string]any:
		kept := map[string]any{}
		for key, item := range value {
			if !secretKey.MatchString(key) {
				kept[key] = withoutSecrets(item)
			}
		}
		return kept
	}
	return value
}
