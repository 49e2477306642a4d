package variables

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/internal/base/mask"
	"github.com/tplsync/tplsync/internal/render/manifest"
)

func parseObjects(t *testing.T, texts ...string) []*unstructured.Unstructured {
	t.Helper()
	documents, err := manifest.Parse("test.yaml", []byte(strings.Join(texts, "\n---\n")))
	if err != nil {
		t.Fatal(err)
	}
	var objects []*unstructured.Unstructured
	for _, document := range documents {
		objects = append(objects, document.Object)
	}
	return objects
}

// configMap is YAML for a ConfigMap with one key. more goes into its metadata.
func configMap(name, text string, more ...string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %q, %s}, data: {text: %q}}", name, strings.Join(more, ", "), text)
}

// newSet treats the names that begin with SECRET as secrets.
func newSet(t *testing.T, values map[string]string) Set {
	t.Helper()
	set := Set{}
	for name, value := range values {
		if err := set.Add(name, Variable{Value: []byte(value), Secret: strings.HasPrefix(name, "SECRET")}); err != nil {
			t.Fatal(err)
		}
	}
	return set
}

func textIn(object *unstructured.Unstructured) any {
	text, _, _ := unstructured.NestedFieldNoCopy(object.Object, "data", "text")
	return text
}

func TestWhatTurnsSubstitutionOnAndOff(t *testing.T) {
	for name, test := range map[string]struct {
		set      Set
		metadata string
		want     string
	}{
		"no set":            {want: "${A:=default} $$"},
		"an empty set":      {set: Set{}, want: "default $"},
		"a value with CRLF": {set: newSet(t, map[string]string{"A": "one\r\n"}), want: "one $"},
		"our annotation":    {set: Set{}, metadata: "annotations: {tplsync.io/substitute: disabled}", want: "${A:=default} $$"},
		"our label":         {set: Set{}, metadata: "labels: {tplsync.io/substitute: disabled}", want: "${A:=default} $$"},
	} {
		objects := parseObjects(t, configMap("a", "${A:=default} $$", test.metadata))
		before := objects[0].DeepCopy()
		result, err := test.set.Apply(nil, objects, nil)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got := textIn(result.Objects[0]); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
		if diff := cmp.Diff(before, objects[0]); diff != "" {
			t.Errorf("%s: the input has changed:\n%s", name, diff)
		}
	}
}

func TestAHookKeepsItsGeneratedName(t *testing.T) {
	hook := `{apiVersion: v1, kind: Pod, metadata: {generateName: "${A}-", annotations: {helm.sh/hook: pre-install}}}`
	result, err := newSet(t, map[string]string{"A": "web"}).Apply(nil, parseObjects(t, hook), nil)
	if err != nil || result.Objects[0].GetGenerateName() != "web-" {
		t.Errorf("got %v, %v", result.Objects, err)
	}
}

func TestInvalidNamesAreRefused(t *testing.T) {
	for _, name := range []string{"", "1a", "a-b", "ca.crt", "é", "a\n"} {
		if err := (Set{}).Add(name, Variable{}); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}

func TestEveryUnsetVariableIsNamedWithItsObjects(t *testing.T) {
	objects := parseObjects(t,
		configMap("a", "${B} ${A} ${A^^} ${SET} ${C:=c}", "namespace: shop"),
		configMap("b", "${SET:=${D}} ${#A}"),
		configMap("c", "${A}"),
	)
	_, err := newSet(t, map[string]string{"SET": ""}).Apply(nil, objects, nil)
	const want = "variables that are not set and have no default: " +
		"A (in ConfigMap shop/a, ConfigMap b and 1 more), B (in ConfigMap shop/a), D (in ConfigMap b)"
	if err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}

	var many strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&many, "${V%d}", i)
	}
	_, err = Set{}.Apply(nil, parseObjects(t, configMap("a", many.String())), nil)
	if err == nil || !strings.HasSuffix(err.Error(), "and 990 more") {
		t.Errorf("got %v, want a bounded list", err)
	}
}

func TestBadInputIsRefusedAndNoSecretIsShown(t *testing.T) {
	const secret = "hunter2"
	set := newSet(t, map[string]string{
		"SECRET_ALIAS": "*" + secret, "SECRET_MAP": secret + ": b: c", "SECRET_BINARY": secret + "\xff\x00",
		"EMPTY": "", "A": "aaaaaaaaaa", "LARGE": strings.Repeat("a", 1<<20),
	})
	for name, test := range map[string]struct {
		objects []string
		want    string
	}{
		"an alias":            {[]string{configMap("a", "${SECRET_ALIAS}")}, "ConfigMap a: substituting SECRET_ALIAS gives no valid object"},
		"a mapping":           {[]string{configMap("a", "${SECRET_MAP}")}, "ConfigMap a: substituting SECRET_MAP gives no valid object"},
		"bytes":               {[]string{configMap("a", "${SECRET_BINARY}")}, "ConfigMap a: substituting SECRET_BINARY gives no valid object"},
		"an empty name":       {[]string{configMap("${EMPTY}", "")}, "metadata.name"},
		"another's syntax":    {[]string{configMap("a", "${a.b}")}, `ConfigMap a: field "text": missing closing brace; to keep a ${`},
		"a typo in the label": {[]string{configMap("a", "", "labels: {tplsync.io/substitute: Disabled}")}, `can only be "disabled"`},
		"an overflow":         {[]string{configMap("a", "${A:1:9223372036854775807}")}, "out of range"},
		"a large object":      {[]string{configMap("a", strings.Repeat("${LARGE}", 1000))}, "larger than 4 MiB"},
		"nested replacements": {[]string{configMap("a", strings.Repeat("${A//a/", 30)+"b"+strings.Repeat("}", 30))}, "larger than 4 MiB"},
		"a slow pattern":      {[]string{configMap("a", "${LARGE#*b}")}, "too long"},
		"many escapes":        {[]string{configMap("a", strings.Repeat("$$", 200_000))}, "too long"},
		"deep nesting":        {[]string{configMap("a", strings.Repeat("${A:=", 60_000))}, "more than 50,000 expressions"},
	} {
		_, err := set.Apply(nil, parseObjects(t, test.objects...), nil)
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}

func TestASecretThatYAMLWouldCutIsRefused(t *testing.T) {
	for _, test := range []struct{ text, value, want string }{
		{text: "${SECRET}", value: "!hunter2"},
		{text: "${SECRET}", value: "&hunter2"},
		{text: "${SECRET:=other}", value: "#hunter2"},
		{text: "db://u:${SECRET}@host", value: "a #hunter2"},
		{text: "${SECRET}", value: `"!a #hunter2"`, want: "!a #hunter2"},
		{text: "${SECRET}", value: "!!str 7", want: "7"},
		{text: "u:${SECRET}", value: "!hunter2", want: "u:!hunter2"},
		{text: "one\n${SECRET}", value: "a #hunter2", want: "one\na #hunter2"},
		{text: "${SECRET:1}", value: "!hunter2", want: "hunter2"},
		{text: "${A:=${SECRET}}", value: "!hunter2", want: "a"},
	} {
		result, err := newSet(t, map[string]string{"SECRET": test.value, "A": "a"}).Apply(nil, parseObjects(t, configMap("a", test.text)), nil)
		if test.want == "" {
			if err == nil || !strings.Contains(err.Error(), "ConfigMap a: YAML would drop") || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q in %q: got %v, want a refusal", test.value, test.text, err)
			}
		} else if err != nil || textIn(result.Objects[0]) != test.want {
			t.Errorf("%q in %q: got %v, %v, want %q", test.value, test.text, result.Objects, err, test.want)
		}
	}
}

func TestTheGrowthOfAllObjectsIsBounded(t *testing.T) {
	run := substitution{scope: newScope(newSet(t, map[string]string{"A": strings.Repeat("a", 1000)}), nil), secrets: newSecretTracker(nil)}
	run.budget.growth = maxGrowth - 1500
	object := parseObjects(t, configMap("a", "${A}"))[0]
	_, first := run.apply(object)
	_, second := run.apply(object)
	if first != nil || !errors.Is(second, errTooMuchText) {
		t.Errorf("got %v and then %v", first, second)
	}
}

// Flux rounds this number.
func TestALargeIntegerStaysExact(t *testing.T) {
	object := `{apiVersion: v1, kind: Widget, metadata: {name: "${A:=a}"}, data: {text: 9007199254740993}}`
	result, err := Set{}.Apply(nil, parseObjects(t, object), nil)
	if err != nil || textIn(result.Objects[0]) != int64(9007199254740993) {
		t.Errorf("got %v, %v", result.Objects, err)
	}
}

func TestASecretIsMaskedInEveryFormThatItTakes(t *testing.T) {
	set := newSet(t, map[string]string{
		"SECRET": "correct-horse", "SECRET_QUOTED": `"battery #staple"`, "SECRET_NUMBER": "0x7fffff", "SECRET_UNUSED": "unused", "PLAIN": "plain",
	})
	for _, test := range []struct{ text, decrypted, want string }{
		{text: "${PLAIN} ${SECRET}", want: "plain ***"},
		{text: "${UNSET:=${SECRET}}", want: "***"},
		{text: "${SECRET:0:7}", want: "***"},
		{text: "${SECRET/-/.}", want: "***"},
		{text: "${SECRET_QUOTED}", want: "***"},
		{text: "${SECRET_NUMBER}", want: "***"},
		{text: "pa$$word", decrypted: "pa$$word", want: "***"},
		{text: "${PLAIN} unused", want: "plain unused"},
	} {
		result, err := set.Apply(nil, parseObjects(t, configMap("name", test.text)), strings.Fields(test.decrypted))
		if err != nil {
			t.Fatalf("%s: %v", test.text, err)
		}
		if got := mask.New(result.Secrets).Text(fmt.Sprint(textIn(result.Objects[0]))); got != test.want {
			t.Errorf("%s shows as %q, want %q", test.text, got, test.want)
		}
		if slices.Contains(result.Secrets, "name") {
			t.Errorf("%s: a field that did not change is masked", test.text)
		}
	}
}

func TestAPartOfADecryptedValueIsNotNamedAsAVariable(t *testing.T) {
	const password = "x${hunter2}y"
	_, err := Set{}.Apply(nil, parseObjects(t, configMap("a", password)), []string{password})
	if err == nil || !strings.HasSuffix(err.Error(), "*** (in ConfigMap a)") {
		t.Errorf("got %v", err)
	}
}
