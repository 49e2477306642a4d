package history

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/compress"
)

// contentOf takes objects in the form "Kind name text", which may end with an annotation.
func contentOf(objects ...string) Content {
	return Content{Namespace: "shop", Views: []View{viewOf("", objects...)}}
}

func viewOf(selector string, objects ...string) View {
	view := View{Selector: selector}
	for _, text := range objects {
		words := strings.Fields(text)
		object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": words[0], "data": map[string]any{"key": words[2]}}}
		object.SetName(words[1])
		if len(words) > 3 {
			key, value, _ := strings.Cut(words[3], "=")
			object.SetAnnotations(map[string]string{key: value})
		}
		view.Objects = append(view.Objects, object)
	}
	return view
}

func TestCompare(t *testing.T) {
	with := func(c Content, edit func(*Content)) Content {
		edit(&c)
		return c
	}
	one := contentOf("ConfigMap a 1")
	two := contentOf("ConfigMap a 1", "ConfigMap b 1")
	routed := func(member string) Content {
		return with(one, func(c *Content) { c.Routes = map[string][]ObjectName{member: NamesOf(c.Objects(), c.Namespace)} })
	}
	for _, c := range []struct {
		name          string
		before, after Content
		want          []string
	}{
		{"each action", two, contentOf("ConfigMap a 2", "Service c 1"), []string{"updated ConfigMap shop/a", "created Service shop/c", "pruned ConfigMap shop/b"}},
		{"a keep mark", contentOf("ConfigMap a 1", "ConfigMap b 1 helm.sh/resource-policy=keep"), one, []string{"kept ConfigMap shop/b"}},
		{"prune: Never", two, with(one, func(c *Content) { c.Spec.Prune = v1alpha1.PruneNever }), []string{"kept ConfigMap shop/b"}},
		{
			"another namespace", contentOf("ConfigMap a 1", "Namespace n 1"),
			with(contentOf("ConfigMap a 1", "Namespace n 1"), func(c *Content) { c.Namespace = "new" }),
			[]string{"created ConfigMap new/a", "pruned ConfigMap shop/a"},
		},
		{
			"a patch deletes on some members", two,
			with(two, func(c *Content) { c.Views = []View{c.Views[0], viewOf("tier=edge", "ConfigMap a 1")} }),
			[]string{"pruned ConfigMap shop/b tier=edge"},
		},
		{"another member", routed("berlin"), routed("paris"), []string{"created ConfigMap shop/a paris", "pruned ConfigMap shop/a berlin"}},
	} {
		var got []string
		for _, change := range Compare(c.before, c.after) {
			got = append(got, strings.TrimSpace(fmt.Sprint(change.Action, " ", change.Object, " ", change.Members)))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestTheFingerprintAgreesWithCompareAndSurvivesStorage(t *testing.T) {
	object := rapid.SampledFrom([]string{"ConfigMap a 1", "ConfigMap a 2", "ConfigMap b 1", "Secret a 1"})
	objects := rapid.SliceOfDistinct(object, func(text string) string { return text[:len(text)-1] })
	rapid.Check(t, func(t *rapid.T) {
		before := contentOf(objects.Draw(t, "before")...)
		after := contentOf(objects.Draw(t, "after")...)
		before.Archive.Objects = before.Objects()
		stored, err := encode(before)
		if err != nil {
			t.Fatal(err)
		}
		read, err := decode(stored)
		if diff := cmp.Diff(before, read); err != nil || diff != "" {
			t.Fatalf("%v\n%s", err, diff)
		}
		if same := read.Fingerprint().SameObjects(after.Fingerprint()); same != (len(Compare(before, after)) == 0) {
			t.Fatalf("the fingerprints are the same: %t", same)
		}
	})
}

func TestADiffShowsThatASecretChangedAndNotItsValue(t *testing.T) {
	before := contentOf("Secret a old-password", "ConfigMap b url/old-token")
	before.Secrets = []string{"old-token"}
	after := contentOf("Secret a new-password", "ConfigMap b url/new-token")
	after.Secrets = []string{"new-token"}
	differences := Diff(before, after)
	text, err := yaml.Marshal(differences)
	if err != nil || len(differences) != 2 || strings.Contains(string(text), "password") || strings.Contains(string(text), "token") {
		t.Fatalf("%v\n%s", err, text)
	}
	for _, difference := range differences {
		if cmp.Equal(difference.Before, difference.After) {
			t.Errorf("%s shows no change", difference.Object)
		}
	}
}

// The sample is what a release has stored. Add samples, but never edit one.
func TestTheStoredFormatOpensWhole(t *testing.T) {
	sample, err := os.ReadFile("testdata/format-1.json")
	if err != nil {
		t.Fatal(err)
	}
	content, err := decode(compress.Compress(sample))
	if err != nil {
		t.Fatal(err)
	}
	var want, got map[string]any
	written, err := yaml.Marshal(document{Version: formatVersion, Salt: "salt", Content: content})
	if err := errors.Join(err, yaml.Unmarshal(sample, &want), yaml.Unmarshal(written, &got)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	for _, text := range []string{`{"version": 2, "views": 1}`, `{"version": 1, "views": "hunter2"}`, `{}`} {
		_, err := decode(compress.Compress([]byte(text)))
		if !errors.Is(err, ErrUnreadable) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestGeneratedValuesAreNoDifference(t *testing.T) {
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	render := func(password, host, setting string) Content {
		return contentOf("Secret a "+encoded(password), "Secret b "+encoded("db:"+password+"@"+host), "ConfigMap c "+setting)
	}
	first, second := render("Xq81ab", "bad", "1"), render("Xr55cb", "bad", "1")
	for name, c := range map[string]struct {
		earlier Content
		want    bool
	}{
		"another password":      {render("m0Pe4z", "bad", "1"), true},
		"another setting":       {render("m0Pe4z", "bad", "2"), false},
		"another text round it": {render("m0Pe4z", "good", "1"), false},
		"other objects":         {contentOf("ConfigMap c 1"), false},
	} {
		if got := SameButForGenerated(c.earlier, first, second); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
