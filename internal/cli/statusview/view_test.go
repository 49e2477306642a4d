package statusview

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/kube/workload"
	"github.com/tplsync/tplsync/internal/status"
	"github.com/tplsync/tplsync/pkg/report"
)

// parse takes the inside of a YAML flow mapping. The Subscription is in the namespace "shop".
func parse(t *testing.T, name, text string) *v1alpha1.Subscription {
	t.Helper()
	sub := &v1alpha1.Subscription{}
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), sub); err != nil {
		t.Fatal(err)
	}
	sub.Namespace = "shop"
	sub.Name = name
	return sub
}

const ready = `status: {conditions: [{type: Ready, status: "True"}]}`

func notReady(reason string, failures ...string) string {
	return fmt.Sprintf(`status: {conditions: [{type: Ready, status: "False", reason: %s, message: whole}], failures: [%s]}`, reason, strings.Join(failures, ", "))
}

func child(name, reason string) string {
	return fmt.Sprintf("{apiVersion: tplsync.io/v1alpha1, kind: Subscription, namespace: shop, name: %s, reason: %s, message: child}", name, reason)
}

func deployment(name, reason string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, namespace: shop, name: %s, reason: %s, message: own}", name, reason)
}

func TestFirstCause(t *testing.T) {
	crashing := report.Object{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "crashing"}
	findings := workload.Findings{workload.KeyOf(crashing): {Problem: workload.Problem{Reason: "OOMKilled", Pod: "p", Container: "c", Log: workload.PreviousLog}}}
	for name, tc := range map[string]struct {
		subs map[string]string
		want string
	}{
		"a source that is down comes before the objects": {
			map[string]string{"root": notReady("SourceUnreachable", deployment("web", "Progressing"))},
			"whole | tplsync sync root -n shop",
		},
		"a workload with a problem comes before one that is slow": {
			map[string]string{"root": notReady("Progressing", deployment("slow", "Progressing"), deployment("crashing", "Progressing"))},
			"OOMKilled (container c of Pod p) | kubectl logs p -c c --previous -n shop",
		},
		"a failed write comes before that": {
			map[string]string{"root": notReady("ApplyFailed", deployment("web", "NotOwned"), deployment("crashing", "Progressing"))},
			"own | tplsync why deployment.apps/web -n shop",
		},
		"through a child and its second dependency": {
			map[string]string{
				"root": notReady("Progressing", child("apps", "Progressing")),
				"apps": "spec: {dependsOn: [{name: crds}, {name: db}]}, " + notReady("DependencyNotReady"),
				"crds": ready,
				"db":   notReady("RenderFailed"),
			},
			"child apps, dependency db, whole | tplsync render db -n shop",
		},
		"a dependency is missing": {
			map[string]string{"root": "spec: {dependsOn: [{name: gone}, {name: db}]}, " + notReady("DependencyNotReady"), "db": notReady("RenderFailed")},
			"whole | tplsync status root --watch -n shop",
		},
		"a child waits for its parent": {
			map[string]string{
				"root": notReady("Progressing", child("apps", "Progressing")),
				"apps": "spec: {dependsOn: [{name: root}]}, " + notReady("DependencyNotReady"),
			},
			"child apps, whole | tplsync status apps --watch -n shop",
		},
		"a child cannot be written": {
			map[string]string{"root": notReady("ApplyFailed", child("apps", "Invalid")), "apps": notReady("RenderFailed")},
			"child | tplsync render root -n shop",
		},
		"a child is suspended": {
			map[string]string{
				"root": notReady("Progressing", child("apps", "Progressing")),
				"apps": "spec: {suspend: true}, " + notReady("Suspended", deployment("web", "Progressing")),
			},
			"child apps, whole | tplsync resume apps -n shop",
		},
		"its own suspension hides nothing": {
			map[string]string{"root": "spec: {suspend: true}, " + notReady("Suspended", deployment("web", "Forbidden"))},
			"own | kubectl auth can-i --list -n shop --as system:serviceaccount:shop:default",
		},
		"a member's child is not this cluster's": {
			map[string]string{
				"root": notReady("Progressing", strings.Replace(child("apps", "Progressing"), "{", "{cluster: oslo, ", 1)),
				"apps": notReady("RenderFailed"),
			},
			"child | kubectl describe subscription.tplsync.io/apps -n shop --context oslo",
		},
		"a member is silent": {
			map[string]string{"root": notReady("Unreachable", "{cluster: oslo, reason: Unreachable, message: silent}")},
			"silent | kubectl describe membercluster.tplsync.io/oslo",
		},
	} {
		find := func(key types.NamespacedName) *v1alpha1.Subscription {
			if text, ok := tc.subs[key.Name]; ok {
				return parse(t, key.Name, text)
			}
			return nil
		}
		last, path := follow(find(types.NamespacedName{Name: "root"}), find)
		cause := causeIn(last, path, findings, Commands{})
		var got string
		for _, step := range cause.Path {
			got += fmt.Sprintf("%s %s, ", step.Relation, step.Name)
		}
		got += cause.Message + " | " + cause.Command
		if got != tc.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, tc.want)
		}
	}
}

func TestNotes(t *testing.T) {
	const (
		good = `{number: 1, revision: v1, outcome: Healthy, content: {name: a}}`
		bad  = `{number: 2, revision: v2, subject: Shrink, author: Ada, outcome: Failed, message: too small, content: {name: b}, changes: {changed: 1}}`
	)
	for text, want := range map[string][]string{
		ready: nil,
		`metadata: {annotations: {tplsync.io/suspend-reason: left over}}`: nil,
		`metadata: {annotations: {tplsync.io/suspend-reason: incident}}, spec: {suspend: true}, status: {counts: {drifted: 2}}`: {
			"Suspended: incident [] | tplsync resume web -n shop --context prod",
			"Drift: others have changed 2 of the objects; resuming undoes that [] | tplsync resume web -n shop --context prod",
		},
		`status: {warnings: ["ConfigMap shop/a: .data.x changed by kubectl", "Namespace b is kept: in use", more], counts: {drifted: 1}}`: {
			"Drift: others have changed 1 of the objects; a sync undoes that [] | tplsync sync web -n shop --context prod",
			"Warnings: Namespace b is kept: in use (and 1 more) [] | kubectl describe subscription.tplsync.io/web -n shop --context prod",
		},
		`status: {pendingApproval: {id: x, revision: "main@sha1:0123456789abcdef0123456789abcdef01234567", changes: {pruned: 5, prunedObjects: [A a, B b, C c, D d]}}}`: {
			"AwaitingApproval: main@sha1:0123456789ab: 0 created, 0 changed, 5 pruned (A a, B b, C c and 2 more) [] | tplsync approve web 0123456789ab -n shop --context prod",
		},
		"status: {history: [" + good + "]}": {"LastChange: #1 v1; healthy [] | tplsync history web -n shop --context prod"},
		"status: {history: [" + bad + ", " + good + "]}": {
			`LastChange: #2 v2 "Shrink" by Ada: 0 created, 1 changed, 0 pruned; failed [] | tplsync rollback web --to 1 -n shop --context prod`,
		},
		"status: {rollback: {from: 2, to: 1, automatic: true}, history: [{number: 3, revision: v1, rollbackTo: 1, outcome: Healthy, content: {name: a}, changes: {changed: 1}}, " + bad + "]}": {
			`RolledBack: automatically, from #2 v2 "Shrink" to #1 [#2 failed: too small it holds until the source or the spec gives other objects; resuming applies #2 again] | tplsync resume web -n shop --context prod`,
			"LastChange: #3 v1, a rollback to #1: 0 created, 1 changed, 0 pruned; healthy [] | tplsync history web --diff 3 -n shop --context prod",
		},
	} {
		var got []string
		for _, note := range notesOn(parse(t, "web", text), nil, Commands{Flags: []string{"--context", "prod"}}) {
			got = append(got, fmt.Sprintf("%s: %s %s | %s", note.Topic, note.Message, note.Details, note.Command))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", text, diff)
		}
	}
}

func TestTheStatusGivesTheHistorysObjectsTheirStates(t *testing.T) {
	object := func(name string, action report.Action, health report.Health, reason report.Reason) report.Object {
		return report.Object{APIVersion: "v1", Kind: "Service", Namespace: "shop", Name: name, Action: action, Health: health, Reason: reason}
	}
	drifted := object("drifted", report.Unchanged, report.Healthy, report.ReasonDrifted)
	drifted.Drift = []report.Drift{{Path: ".spec.type", Change: report.Changed, Editor: "kubectl-edit"}}
	extended := object("extended", report.Unchanged, report.Healthy, "")
	extended.Drift = []report.Drift{{Path: ".spec.more", Change: report.Added, Editor: "kubectl-edit"}}
	actual := []report.Object{
		object("fine", report.Unchanged, report.Healthy, ""), drifted, extended,
		object("slow", report.Unchanged, report.Progressing, ""),
		object("broken", report.Unchanged, report.Unhealthy, ""),
		object("later", report.Waiting, report.Unknown, report.ReasonWave),
		object("invalid", report.Failed, report.Unknown, report.ReasonInvalid),
		object("orphan", report.Terminating, report.Unknown, report.ReasonFinalizer),
	}
	var named []report.Object
	for _, o := range actual[:len(actual)-1] {
		named = append(named, object(o.Name, "", report.Unknown, ""))
	}
	states := func(objects []report.Object) (lines []string) {
		for _, o := range objects {
			lines = append(lines, fmt.Sprint(o.Name, " ", o.Action, " ", o.Health, " ", o.Reason))
		}
		return lines
	}
	reported := v1alpha1.SubscriptionStatus{Failures: status.Failures(actual), Warnings: status.Warnings(actual), History: []v1alpha1.HistoryEntry{{}}}
	if diff := cmp.Diff(states(actual), states(withStates(named, reported))); diff != "" {
		t.Error(diff)
	}

	for name, failures := range map[string][]v1alpha1.Failure{
		"the change is not applied yet": nil,
		"a whole member fails":          {{Cluster: "oslo", Reason: v1alpha1.ReasonUnreachable}},
		"the list may be cut":           slices.Repeat(reported.Failures[:1], status.MaxListed),
	} {
		reported.Failures = failures
		if got := withStates(named, reported)[0]; got.Action != "" || got.Health != report.Unknown {
			t.Errorf("%s, but got %+v", name, got)
		}
	}
}

func TestAShellReadsAQuotedWordAsItIs(t *testing.T) {
	for _, word := range []string{"role/system:web", "", "a b", "it's", "$(echo x)", "`echo x`;*", "~"} {
		output, err := exec.CommandContext(t.Context(), "sh", "-c", "printf '[%s]' "+quote(word)).Output()
		if err != nil || string(output) != "["+word+"]" {
			t.Errorf("%q: got %s, %v", word, output, err)
		}
	}
}
