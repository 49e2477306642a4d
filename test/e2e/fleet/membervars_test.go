package fleet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

// label sets a label of the MemberCluster to a JSON value.
func (m *member) label(key, value string) {
	m.t.Helper()
	m.tenant.patch(m.cluster(), `{"metadata": {"labels": {%q: %s}}}`, key, value)
}

// generationOf returns that of the member's Delivery.
func (m *member) generationOf(subscription string) int64 {
	m.t.Helper()
	d := m.delivery(subscription)
	must(m.t, m.tenant.load(d))
	return d.Generation
}

func TestEachMemberHasItsOwnVariables(t *testing.T) {
	n := newTenant(t)
	pushed, edge := n.push("a", shared.b, `example.com/zone: "1.10"`), n.edge("b", shared.c)
	r := newChartRepository(t, texts{"a.yaml": shows("{{ .Release.Name }}", "{{ len .Values.text }} {{ .Values.text }} {{ .Release.Revision }} ${member_label_name}")})
	const zone = "${member_label_example_com_zone}"
	chart := []string{r.source(), "values: {text: '${member_label_name}-" + zone + " ${A}'}"}
	plain := func(fallback string) []string {
		return []string{n.everywhere(), "interval: 1s", "variables: {}", inline(configMap("plain", "${member_label_example_com_zone:="+fallback+"}"))}
	}
	n.subscribe("plain", plain("no")...)
	n.subscribe("chart", append(chart, n.everywhere())...)
	n.subscribe("routed", append(chart, "variables: {A: a}", fmt.Sprintf(`placement: {clustersFrom: '["%s", "%s"]'}`, pushed.name, edge.name))...)
	pushed.reaches(texts{"plain": "1.10", "chart": "11 a-1.10 ${A} 1 ${member_label_name}", "routed": "11 a-1.10 a 1 a"})
	for _, name := range []string{"chart", "routed"} {
		n.await(name, v1alpha1.ReasonSubstitutionFailed, edge.name+": variables that are not set and have no default: member_label_example_com_zone (in values)")
	}
	edge.reaches(texts{"plain": "no"})

	t.Log("a label that is used reaches only its member, and another sends nothing")
	edge.label("example.com/zone", `"south"`)
	edge.reaches(texts{"plain": "south", "chart": "12 b-south ${A} 1 ${member_label_name}", "routed": "12 b-south a 1 b"})
	pushed.label("unused", `"1"`)
	edge.label("example.com/zone", `"west"`)
	edge.reaches(texts{"plain": "west", "chart": "11 b-west ${A} 2 ${member_label_name}", "routed": "11 b-west a 1 b"})
	for _, name := range []string{"plain", "chart", "routed"} {
		n.ready(name, "summary: 2/2")
		must(t, equal("the generation of "+name, pushed.generationOf(name), 1))
	}

	t.Log("a new default is a change that needs approval, and preview shows it")
	edge.label("example.com/zone", "null")
	edge.shows("plain", "no")
	changed := append(plain("yes"), "approval: Manual")
	file := filepath.Join(t.TempDir(), "plain.yaml")
	must(t, os.WriteFile(file, []byte(subscription("plain", changed...)), 0o600))
	must(t, says(n.tplsync(1, "preview", "-f", file), "plain on "+edge.name+": 1 updated", `+ text: "yes"`, "plain on "+pushed.name+": 1 unchanged"))
	n.subscribe("plain", changed...)
	pending := n.await("plain", v1alpha1.ReasonAwaitingApproval).PendingApproval
	n.annotate("plain", v1alpha1.AnnotationApprove, pending.ID)
	edge.shows("plain", "yes")
	n.hasHistory("plain", "2 Healthy, 1 Healthy")

	t.Log("a rollback uses the present labels")
	n.tplsync(0, "rollback", "plain")
	must(t, errors.Join(equal("the edge's text", edge.text("plain"), "no"), equal("the other text", pushed.text("plain"), "1.10")))
	pushed.label("example.com/zone", `"east"`)
	pushed.shows("plain", "east")
}
