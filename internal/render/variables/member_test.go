package variables

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var oslo = &Member{Name: "oslo", Labels: map[string]string{
	"example.com/zone": "north", "country": "no", "version": "1.10", "size": "3", "gpu": "true", "empty": "",
	"a.b": "1", "a-b": "2", "c.d": "same", "c-d": "same",
}}

func TestMemberVariablesInObjects(t *testing.T) {
	own := newSet(t, map[string]string{"A": "a", "Q": `"`, "member_label_size": "mine"})
	for _, test := range []struct {
		member         *Member
		text, want     string
		wantsInFailure string
	}{
		{member: oslo, text: "${member_name^}.${member_label_example_com_zone} ${A}", want: "Oslo.north a"},
		{member: oslo, text: "${member_label_country}", want: "no"},
		{member: oslo, text: "${member_label_version}", want: "1.10"},
		{member: oslo, text: "${member_label_empty}", want: ""},
		{member: oslo, text: "${member_label_absent:=7}", want: "7"},
		{member: oslo, text: "${B:=${member_label_gpu}}", want: "true"},
		{member: oslo, text: "${Q}${member_label_version}${Q}", want: "1.10"},
		{member: oslo, text: "${member_label_size}", want: "mine"},
		{member: oslo, text: "$${member_name}", want: "${member_name}"},
		{member: oslo, text: "${member_label_c_d}", want: "same"},
		{member: oslo, text: "${member_label_a_b:=x}", wantsInFailure: "member_label_a_b stands for both of the labels a-b and a.b"},
		{member: oslo, text: "${member_label_absent}", wantsInFailure: "member_label_absent (in ConfigMap a); each label must be"},
		{text: "${member_name}", wantsInFailure: "member variables need a placement"},
		{text: "${member_name:=hub}", want: "hub"},
		{member: AnyMember, text: "${member_name:0:2} ${A}", want: "${member_name:0:2} a"},
		{member: AnyMember, text: "${member_label_zone:=${A}} ${B:=${member_name}}", want: "${member_label_zone:=a} ${member_name}"},
		{member: AnyMember, text: "${member_label_size}", want: "mine"},
		{member: AnyMember, text: "${member_name} ${B}", wantsInFailure: "no default: B (in"},
	} {
		objects := parseObjects(t, configMap("a", test.text))
		result, err := own.Apply(test.member, objects, nil)
		if test.wantsInFailure != "" {
			if err == nil || !strings.Contains(err.Error(), test.wantsInFailure) {
				t.Errorf("%s: got %v, want %q", test.text, err, test.wantsInFailure)
			}
		} else if err != nil {
			t.Errorf("%s: %v", test.text, err)
		} else if got := textIn(result.Objects[0]); got != test.want || textIn(objects[0]) != test.text {
			t.Errorf("%s: got %#v, want %q and the original unchanged", test.text, got, test.want)
		}
	}
}

func TestALabelIsAStringWhereTheFieldIsOne(t *testing.T) {
	const objects = `
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, labels: {"${member_label_country}": "${member_label_gpu}"}},
 spec: {replicas: %[1]s, paused: %[2]s, template: {spec: {containers: [{args: ["${member_label_size}"], env: [{value: "${member_label_version}"}],
   readinessProbe: {httpGet: {port: %[1]s, path: "${member_label_size}"}}}]}}}}
---
{apiVersion: example.com/v1, kind: Thing, metadata: {name: "${member_label_size}"}, spec: {size: %[1]s}}`
	given := fmt.Sprintf(objects, `"${member_label_size}"`, `"${member_label_gpu}"`)
	want := strings.NewReplacer("${member_label_country}", "no", "${member_label_gpu}", "true", "${member_label_size}", "3", "${member_label_version}", "1.10").
		Replace(fmt.Sprintf(objects, "3", "true"))
	result, err := Set{}.Apply(oslo, parseObjects(t, given), nil)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(parseObjects(t, want), result.Objects); diff != "" {
		t.Error(diff)
	}
}

func TestMemberVariablesInValues(t *testing.T) {
	for _, test := range []struct {
		own            Set
		member         *Member
		values, want   string
		wantsInFailure string
	}{
		{member: oslo, values: `{"a":["${member_label_size}",12345678901234567890,null],"${member_name}":true}`, want: `{"a":["3",12345678901234567890,null],"oslo":true}`},
		{member: oslo, values: `{"a":"${HOME} $$ $${A} ${ { ${member_name^^} ${%} \\\\"}`, want: `{"a":"${HOME} $$ $${A} ${ { OSLO ${%} \\\\"}`},
		{member: oslo, values: `{"a":"${member_label_x:=${A:=b}} ${B:=${member_name}} ${member_id}"}`, want: `{"a":"${A:=b} ${B:=oslo} ${member_id}"}`},
		{member: oslo, values: `{"a":"$${member_name}"}`, want: `{"a":"${member_name}"}`},
		{member: oslo, own: Set{}, values: `{"a": "$${member_name}"}`, want: `{"a": "$${member_name}"}`},
		{member: oslo, own: Set{"member_name": {}}, values: `{"a": "${member_name}"}`, want: `{"a": "${member_name}"}`},
		{member: AnyMember, values: `{"a": "${member_label_x:=1}"}`, want: `{"a": "${member_label_x:=1}"}`},
		{values: `{"a": "${member_name} $${member_name}"}`, want: `{"a": "${member_name} $${member_name}"}`},
		{member: oslo, values: `{"a":"${member_label_x}"}`, wantsInFailure: "member_label_x (in values)"},
		{member: oslo, values: `{"a":"${member_label_a_b}"}`, wantsInFailure: "a-b and a.b"},
		{member: oslo, values: `{"a":"${member_name"}`, wantsInFailure: "is not valid"},
		{member: oslo, values: `{"${member_name}":1,"oslo":2}`, wantsInFailure: `two keys of one mapping become "oslo"`},
		{member: oslo, values: `{"a":"` + strings.Repeat("${member_name//o/", 30) + strings.Repeat("}", 30) + `"}`, wantsInFailure: "larger than"},
	} {
		got, err := test.own.ApplyToValues(Values{JSON: []byte(test.values)}, test.member)
		if test.wantsInFailure != "" {
			if err == nil || !strings.Contains(err.Error(), test.wantsInFailure) {
				t.Errorf("%s: got %v, want %q", test.values, err, test.wantsInFailure)
			}
		} else if err != nil || string(got.JSON) != test.want {
			t.Errorf("%s: got %s and %v, want %s", test.values, got.JSON, err, test.want)
		}
	}
}

func TestASecretValueWithAMemberVariableStaysSecret(t *testing.T) {
	values := Values{
		JSON:    []byte(`{"a":"one-${member_name}","b":"two-${member_name}","public":"${member_name}"}`),
		Secrets: [][]byte{[]byte("a: one-${member_name}"), []byte("two-${member_name}")},
	}
	got, err := Set(nil).ApplyToValues(values, oslo)
	if err != nil || fmt.Sprintf("%s", got.Secrets[2:]) != "[one-oslo two-oslo]" {
		t.Errorf("got %s and %v", got.Secrets, err)
	}
}

func TestWhichMemberVariablesATextUses(t *testing.T) {
	var many strings.Builder
	for i := range 100 {
		fmt.Fprintf(&many, "${member_label_%d}", i)
	}
	for text, want := range map[string]string{
		"$${member_name} member_label_a ${member_id} ${member_label_own}": "",
		"$$${member_name} ${A:=${#member_label_b}} ${member_label_a:=x}":  "member_label_a member_label_b member_name",
		"${member_name} ${member_label_a} ${member_label_x{{ .Key }}}":    "member_label_ member_name",
		`{{ printf "${member_label_%s}" .Key }}`:                          "member_label_",
		many.String():                                                     "member_label_",
	} {
		uses := NewUses(Set{"member_label_own": {}})
		uses.AddText([]byte(text))
		if got := strings.Join(uses.Names(), " "); got != want {
			t.Errorf("%.80s: got %q, want %q", text, got, want)
		}
	}
}

// Members share a payload if Only gives the same for them, so nothing else may affect the result.
func FuzzOnlyTheUsedVariablesMatter(f *testing.F) {
	for _, seed := range []string{"${member_name}", "${member_label_a_b}", "${A:=$${member_label_size}}", "${A/x/${member_label_gpu:1}} $$${member_label_x:=}}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		own := Set{"A": {}}
		objects := parseObjects(t, configMap("a", ""))
		objects[0].Object["data"] = map[string]any{"text": text}
		values, _ := json.Marshal(map[string]string{"text": text})
		uses := NewUses(own)
		uses.AddObjects(objects)
		outcome := func(member *Member) string {
			result, objectsErr := own.Apply(member, objects, nil)
			shown, _ := json.Marshal(result.Objects)
			substituted, valuesErr := own.ApplyToValues(Values{JSON: values}, member)
			return fmt.Sprint(string(shown), objectsErr, string(substituted.JSON), valuesErr)
		}
		if got, want := outcome(new(oslo.Only(uses.Names()))), outcome(oslo); got != want {
			t.Errorf("with only %v: got %s, want %s", uses.Names(), got, want)
		}
	})
}
