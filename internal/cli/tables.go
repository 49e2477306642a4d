package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/cli/display"
	"github.com/tplsync/tplsync/internal/fleet/schedule"
	"github.com/tplsync/tplsync/internal/status/summary"
	"github.com/tplsync/tplsync/pkg/report"
)

func hostTable(hosts []report.Status) display.Table {
	table := display.Table{Header: []string{"HOST", "APPLIED", "HEALTHY", "MESSAGE"}}
	for _, status := range hosts {
		var applied, wanted, healthy int
		for _, object := range status.Objects {
			if object.Action.Done() {
				applied++
			}
			if isWanted(object) {
				wanted++
			}
			if object.Health == report.Healthy {
				healthy++
			}
		}
		table.Add(display.Cell{Text: status.Host.String()},
			ratio(applied, len(status.Objects)), ratio(healthy, wanted), display.Cell{Text: worstProblem(status)})
	}
	return table
}

func ratio(part, whole int) display.Cell {
	return goodOrBad(fmt.Sprintf("%d/%d", part, whole), part == whole)
}

func yesNo(yes bool) display.Cell {
	if yes {
		return goodOrBad("yes", true)
	}
	return goodOrBad("no", false)
}

func goodOrBad(text string, good bool) display.Cell {
	if good {
		return display.Cell{Text: text, Colour: display.Green}
	}
	return display.Cell{Text: text, Colour: display.Yellow}
}

// objectProblems test for what can be wrong with an object, the most serious first.
var objectProblems = []func(report.Object) bool{
	func(o report.Object) bool { return o.Action == report.Failed },
	func(o report.Object) bool { return !o.Action.Done() },
	func(o report.Object) bool { return o.Health == report.Unhealthy },
	func(o report.Object) bool { return isWanted(o) && o.Health != report.Healthy },
	func(o report.Object) bool { return len(o.Drift) > 0 },
}

// worstProblem describes a host's most serious problem, or is empty.
func worstProblem(status report.Status) string {
	if err := recordError(status); err != nil {
		return err.Error()
	}
	prefix := ""
	if slices.ContainsFunc(status.Sources, func(s report.Source) bool { return s.Purging }) {
		prefix = "purging; "
	}
	for _, hasProblem := range objectProblems {
		if i := slices.IndexFunc(status.Objects, hasProblem); i >= 0 {
			return prefix + display.Name(status.Objects[i]) + ": " + explain(status.Objects[i])
		}
	}
	return strings.TrimSuffix(prefix, "; ")
}

func objectTable(objects []report.Object) display.Table {
	table := display.Table{Header: []string{"OBJECT", "STATE", "HEALTH", "MESSAGE"}}
	for _, object := range objects {
		table.Add(display.Cell{Text: display.Name(object)}, stateCell(object), display.HealthCell(object.Health), display.Cell{Text: explain(object)})
	}
	return table
}

// stateCell shows an object's current state. Its action only says what happened last.
func stateCell(object report.Object) display.Cell {
	isApplied := slices.Contains([]report.Action{report.Created, report.Updated, report.Recreated, report.Unchanged}, object.Action)
	switch {
	case object.Reason == report.ReasonDrifted:
		return goodOrBad("drifted", false)
	case object.Action == "":
		return goodOrBad("unknown", false)
	case isApplied && object.Hook != "":
		return goodOrBad("ran", true)
	case isApplied:
		return goodOrBad("applied", true)
	}
	return display.ActionCell(object.Action)
}

func explain(object report.Object) string {
	parts := []string{display.Detail(object), object.HealthMessage}
	parts = slices.DeleteFunc(slices.Compact(parts), func(part string) bool { return part == "" })
	return cmp.Or(strings.Join(parts, "; "), string(object.Reason))
}

func subscriptionTable(title string, subscriptions []summary.Subscription) display.Table {
	table := display.Table{Header: []string{title, "REVISION", "APPLIED", "HEALTHY", "MESSAGE"}}
	for _, s := range subscriptions {
		message := s.Message
		if s.Reason != "" {
			message = s.Reason + ": " + message
		}
		applied := yesNo(s.Applied)
		healthy := yesNo(s.Healthy)
		if m := s.Members; m != nil {
			applied = ratio(int(m.Applied), int(m.Total))
			healthy = ratio(int(m.Healthy), int(m.Total))
		}
		table.Add(display.Cell{Text: s.Namespace + "/" + s.Name}, display.Cell{Text: summary.ShortRevision(s.Revision)}, applied, healthy, display.Cell{Text: message})
	}
	return table
}

func failureTable(subscriptions []summary.Subscription) display.Table {
	table := display.Table{Header: []string{"OBJECT", "REASON", "MESSAGE"}}
	for _, s := range subscriptions {
		for _, failure := range s.Failures {
			table.Add(display.Cell{Text: failureName(failure)}, goodOrBad(failure.Reason, false), display.Cell{Text: failure.Message})
		}
	}
	return table
}

// failureName names a failure's member and its object. Either may be missing.
func failureName(failure v1alpha1.Failure) string {
	object := report.Object{Kind: failure.Kind, Namespace: failure.Namespace, Name: failure.Name}
	name := strings.TrimSpace(object.String())
	if failure.Cluster == "" {
		return name
	}
	return strings.TrimSuffix(failure.Cluster+": "+name, ": ")
}

func memberTable(members []summary.Member) display.Table {
	table := display.Table{Header: []string{"MEMBER", "REVISION", "APPLIED", "HEALTHY", "LAST CONTACT", "MESSAGE"}}
	hasShares := slices.ContainsFunc(members, func(m summary.Member) bool { return m.Share != nil })
	if hasShares {
		table.Header = slices.Insert(table.Header, 1, "REPLICAS")
	}
	for _, m := range members {
		row := []display.Cell{{Text: m.Name}, {Text: summary.ShortRevision(m.Revision)}, yesNo(m.Applied), yesNo(m.Healthy),
			goodOrBad(ago(m.LastContact), m.Reachable), {Text: m.Message}}
		if hasShares {
			row = slices.Insert(row, 1, display.Cell{Text: describeShare(m.Share)})
		}
		table.Add(row...)
	}
	return table
}

// describeShare reads "web=3/10, api=2/4". It names a workload's kind and namespace only if its name is not enough.
func describeShare(share *v1alpha1.Share) string {
	switch {
	case share == nil:
		return "-"
	case share.Vacate:
		return "vacated"
	case !share.Divided:
		return "all"
	}
	uses := map[string]int{}
	for _, w := range share.Workloads {
		uses[w.Name]++
	}
	var parts []string
	for _, w := range share.Workloads {
		name := w.Name
		if uses[name] > 1 {
			name = report.Object{Kind: w.Kind, Namespace: w.Namespace, Name: w.Name}.String()
		}
		parts = append(parts, fmt.Sprintf("%s=%d/%d", name, w.Replicas, w.Total))
	}
	return cmp.Or(schedule.List(parts), "-")
}

func stateTable(subscriptions []summary.Subscription) display.Table {
	table := display.Table{Header: []string{"STATE ON", "EPOCH", "SAVED", "LAST SAVED", "MIGRATION"}}
	for _, s := range subscriptions {
		if state := s.State; state != nil {
			step := cmp.Or(string(state.Step), "-")
			if state.Forced {
				step += " (forced)"
			}
			table.Add(display.Cell{Text: cmp.Or(state.Cluster, "-")}, display.Cell{Text: fmt.Sprint(state.Epoch)},
				display.Cell{Text: fmt.Sprint(state.SavedObjects)}, display.Cell{Text: ago(state.LastSaved)}, goodOrBad(step, state.Step == ""))
		}
	}
	return table
}

func ago(t *metav1.Time) string {
	if t == nil {
		return "never"
	}
	return duration.HumanDuration(max(time.Since(t.Time), 0)) + " ago"
}
