package feedback

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/mask"
)

var services = v1alpha1.Selector{Kind: "Service"}

func service(namespace, name string) Object {
	live := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Service",
		"spec":   map[string]any{"login": "admin:hunter2", "ports": []any{int64(80), int64(443)}},
		"status": map[string]any{"ip": "10.0.0.1", "nothing": nil},
	}}
	live.SetNamespace(namespace)
	live.SetName(name)
	live.SetLabels(map[string]string{"app": name})
	return Object{Ref: Ref{Scope: Scope{Kind: live.GroupVersionKind(), Namespace: namespace}, Name: name}, Live: live}
}

// results reads "object=value" or "object!problem" for each result.
func results(target v1alpha1.Selector, expression string, objects ...Object) []string {
	rules := Parse([]v1alpha1.FeedbackRule{{Name: "n", Target: target, Value: expression}}, "shop")
	var lines []string
	for _, r := range rules.Evaluate(objects, mask.New([]string{"hunter2"}).Object) {
		if r.Problem != "" {
			lines = append(lines, r.Object+r.Value+"!"+r.Problem)
		} else {
			lines = append(lines, r.Object+"="+r.Value)
		}
	}
	return lines
}

func TestValues(t *testing.T) {
	const tooLong = "!the value is longer than the limit of 512 bytes"
	for expression, want := range map[string]string{
		"object.status.ip":                     "=10.0.0.1",
		"''":                                   "=",
		"object.spec.ports[0]":                 "=80",
		"9007199254740993":                     "=9007199254740993",
		"object.spec.ports.size() > 1":         "=true",
		"{'b': object.spec.ports, 'a': '<&>'}": `={"a":"<&>","b":[80,443]}`,
		"[object.status.?gone, 1.5]":           "=[null,1.5]",
		"timestamp('2026-01-02T03:04:05Z')":    "=2026-01-02T03:04:05Z",
		"object.status.?ready.orValue(0)":      "=0",
		"object.status.?ip":                    "=10.0.0.1",

		"object.spec.login":              "=admin:***",
		"object.spec.login.upperAscii()": "=ADMIN:***",
		"object.spec.login.substring(7)": "=**",
		"object.spec[object.spec.login]": "!no value yet: no such key: admin:***",

		"object.status.ready":   "!no value yet: no such key: ready",
		"object.spec.ports[2]":  "!no value yet: index out of bounds: 2",
		"object.status.?ready":  "!no value yet",
		"object.status.nothing": "!no value yet",
		"object.status.ip + 1":  "!the expression failed: no such overload",
		"b'a'":                  "!a value of the type bytes has no JSON form",
		"{1: 2}":                "!a map with a key of the type int has no JSON form",
		"1.0 / 0.0":             "!the value has no JSON form: json: unsupported value: +Inf",

		"'" + strings.Repeat("x", 512) + "'":                   "=" + strings.Repeat("x", 512),
		"'" + strings.Repeat("x", 513) + "'":                   tooLong,
		"lists.range(200)":                                     tooLong,
		"[object]" + strings.Repeat(".map(a, [a, a, a])", 40):  tooLong,
		"lists.range(200).map(a, lists.range(200).map(b, b))":  "!the expression costs more than the limit of 10000",
		"object.status['" + strings.Repeat("é", 1000) + "x'] ": "!no value yet: no such key: " + strings.Repeat("é", 241) + "...",
	} {
		got := results(services, expression, service("shop", "web"))
		if !slices.Equal(got, []string{"Service shop/web" + want}) {
			t.Errorf("%.60s: got %q, want %q", expression, got, want)
		}
	}
}

func TestWhichObjectsAreReported(t *testing.T) {
	web, api := service("shop", "web"), service("shop", "api")
	missing := Object{Ref: service("shop", "new").Ref}
	shared := Object{Ref: web.Ref, Shared: true}
	unread := Object{Ref: web.Ref, ReadError: "forbidden"}
	labelled := v1alpha1.Selector{Kind: "Service", LabelSelector: "app!=api"}
	const none = "!the target matches none of the Subscription's objects"
	for name, tc := range map[string]struct {
		target  v1alpha1.Selector
		objects []Object
		want    []string
	}{
		"sorted":     {services, []Object{web, api}, []string{"Service shop/api=1", "Service shop/web=1"}},
		"a pattern":  {v1alpha1.Selector{Kind: "Service|Ingress", Name: "w.*"}, []Object{web, api}, []string{"Service shop/web=1"}},
		"labels":     {labelled, []Object{web, api, missing}, []string{"Service shop/web=1"}},
		"no match":   {v1alpha1.Selector{Kind: "Ingress"}, []Object{web}, []string{none}},
		"missing":    {services, []Object{missing}, []string{"Service shop/new!it has not been applied"}},
		"shared":     {services, []Object{shared}, []string{"Service shop/web!it is shared, and only the host that owns it can report on it"}},
		"unreadable": {labelled, []Object{unread}, []string{"Service shop/web!forbidden"}},
	} {
		if got := results(tc.target, "1", tc.objects...); !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestMatchesAndWatchesAreBounded(t *testing.T) {
	var together, apart []Object
	for i := range 11 {
		together = append(together, service("shop", fmt.Sprint("web-", i)))
		apart = append(apart, service(fmt.Sprint("shop-", i), "web"))
	}
	if got := results(services, "1", together[:10]...); len(got) != 10 {
		t.Errorf("at the limit: got %q", got)
	}
	if got := results(services, "1", together...); len(got) != 11 || got[10] != "!the target matches 11 objects, and only the first 10 are reported" {
		t.Errorf("past the limit: got %q", got)
	}
	rules := Parse([]v1alpha1.FeedbackRule{{Target: services, Value: "1"}}, "shop")
	if got := results(services, "1", apart...); !slices.Equal(got, []string{"!" + errTooManyScopes.Error()}) {
		t.Errorf("in many namespaces: got %q", got)
	}
	if atLimit, past := rules.Scopes(apart[:10]).Len(), rules.Scopes(apart).Len(); atLimit != 10 || past != 0 {
		t.Errorf("got %d watches at the limit, and %d past it", atLimit, past)
	}
}

func TestNoTargetReadsASecret(t *testing.T) {
	secret := service("shop", "web")
	secret.Live.SetKind("Secret")
	secret.Kind.Kind = "Secret"
	for _, target := range []v1alpha1.Selector{
		{}, {Kind: "Secret"}, {Kind: ".*"}, {Kind: "(?i)secret"}, {Kind: "Service|Secret"}, {Name: "web"},
		{Group: new("")}, {Group: new("|apps"), Version: "v1"}, {LabelSelector: "app"},
	} {
		specs := []v1alpha1.FeedbackRule{{Target: services, Value: "1"}, {Target: target, Value: "object"}}
		if err := Check(specs); err == nil || !strings.HasPrefix(err.Error(), "feedback[1].target: it can match a Secret") {
			t.Errorf("%+v: the hub says %v", target, err)
		}
		rules := Parse(specs, "shop")
		if rules.Scopes([]Object{secret}).Len() > 0 || rules.Match(secret.Live) {
			t.Errorf("%+v: a member would watch the Secret", target)
		}
		if got := results(target, "object", secret); !slices.Equal(got, []string{"!" + errSecret.Error()}) {
			t.Errorf("%+v: a member says %q", target, got)
		}
	}
	for _, target := range []v1alpha1.Selector{{Group: new("apps")}, {Kind: "SealedSecret"}, {Group: new("vault.example"), Kind: "Secret"}} {
		if err := Check([]v1alpha1.FeedbackRule{{Target: target, Value: "1"}}); err != nil {
			t.Errorf("%+v: %v", target, err)
		}
	}
}

func TestAnErrorNamesItsField(t *testing.T) {
	for want, rule := range map[string]v1alpha1.FeedbackRule{
		"feedback[0].value: the expression is invalid at 1:1: undeclared reference": {Target: services, Value: "self.x"},
		"feedback[0].target.name: ":          {Target: v1alpha1.Selector{Kind: "Service", Name: "("}, Value: "1"},
		"feedback[0].target.labelSelector: ": {Target: v1alpha1.Selector{Kind: "Service", LabelSelector: "a in"}, Value: "1"},
	} {
		if err := Check([]v1alpha1.FeedbackRule{rule}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func reporting(name string, rule v1alpha1.FeedbackRule, result v1alpha1.FeedbackResult) Member {
	d := &v1alpha1.Delivery{}
	d.Spec.Feedback = []v1alpha1.FeedbackRule{rule}
	d.Status.Feedback = []v1alpha1.Feedback{{Name: rule.Name, FeedbackResult: result}}
	return Member{Name: name, Delivery: d}
}

func TestASummaryGroupsTheMembersThatAgree(t *testing.T) {
	rule := v1alpha1.FeedbackRule{Name: "ready", Value: "new"}
	earlier := v1alpha1.FeedbackRule{Name: "ready", Value: "old"}
	one, two, none := v1alpha1.FeedbackResult{Value: "1"}, v1alpha1.FeedbackResult{Value: "2"}, v1alpha1.FeedbackResult{Problem: "no value yet"}
	got := Summarize([]v1alpha1.FeedbackRule{rule}, []Member{
		reporting("a", rule, one), reporting("b", rule, two), reporting("c", rule, two), reporting("d", earlier, one),
		reporting("e", rule, two), reporting("f", rule, two), reporting("g", rule, none),
	})
	want := []v1alpha1.FeedbackSummary{{
		Name: "ready",
		Values: []v1alpha1.FeedbackGroup{
			{FeedbackResult: two, Members: 4, Clusters: []string{"b", "c", "e"}},
			{FeedbackResult: one, Members: 1, Clusters: []string{"a"}},
		},
		Problems: []v1alpha1.FeedbackGroup{{FeedbackResult: none, Members: 1, Clusters: []string{"g"}}},
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestASummaryIsBoundedAndStable(t *testing.T) {
	rules := []v1alpha1.FeedbackRule{{Name: "address"}}
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		different := map[v1alpha1.FeedbackResult]bool{}
		var members []Member
		for i := range random.IntN(2000) {
			result := v1alpha1.FeedbackResult{Value: fmt.Sprint(random.IntN(1 + int(seed*seed)))}
			if random.IntN(4) == 0 {
				result = v1alpha1.FeedbackResult{Problem: result.Value}
			}
			different[result] = true
			members = append(members, reporting(fmt.Sprintf("m%04d", i), rules[0], result))
		}
		got := Summarize(rules, members)
		text, _ := json.Marshal(got)
		accounted := len(got[0].Values) + len(got[0].Problems) + int(got[0].Omitted)
		if len(text) > 2000 || accounted != len(different) || !reflect.DeepEqual(got, Summarize(rules, members)) {
			t.Errorf("seed %d: %d different results give %s", seed, len(different), text)
		}
	}
}
