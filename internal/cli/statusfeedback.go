package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/cli/display"
	"github.com/tplsync/tplsync/internal/status/summary"
)

// feedbackRow is a result, and the members that report it.
type feedbackRow struct {
	name, members string
	v1alpha1.FeedbackResult
}

// feedbackTable shows each member's feedback. If that does not fit on a screen, or the members
// may not be read, it shows the summary, in which members that agree share a row.
func feedbackTable(s summary.Subscription, full bool) display.Table {
	rows := feedbackOfMembers(s.Clusters)
	isTooLong := !full && len(rows) > maxRows+1
	if len(s.Clusters) > 0 && !isTooLong {
		return formatFeedback(rows)
	}

	rows, omitted := feedbackOfSummary(s.Feedback)
	table := formatFeedback(rows)
	var footer []string
	if omitted > 0 {
		footer = append(footer, fmt.Sprintf("and %d more", omitted))
	}
	if isTooLong {
		footer = append(footer, "(--full lists each member's feedback)")
	}
	table.Footer = strings.Join(footer, " ")
	return table
}

func feedbackOfMembers(members []summary.Member) []feedbackRow {
	var rows []feedbackRow
	for _, m := range members {
		name := m.Name
		if !m.Reachable {
			name += " (unreachable)"
		}
		for _, reported := range m.Feedback {
			rows = append(rows, feedbackRow{name: reported.Name, members: name, FeedbackResult: reported.FeedbackResult})
		}
	}
	slices.SortStableFunc(rows, func(a, b feedbackRow) int { return cmp.Compare(a.name, b.name) })
	return rows
}

func feedbackOfSummary(summaries []v1alpha1.FeedbackSummary) (rows []feedbackRow, omitted int32) {
	for _, s := range summaries {
		omitted += s.Omitted
		for _, group := range slices.Concat(s.Values, s.Problems) {
			members := strings.Join(group.Clusters, ", ")
			if more := int(group.Members) - len(group.Clusters); more > 0 {
				members += fmt.Sprintf(" and %d more", more)
			}
			rows = append(rows, feedbackRow{name: s.Name, members: members, FeedbackResult: group.FeedbackResult})
		}
	}
	return rows, omitted
}

func formatFeedback(rows []feedbackRow) display.Table {
	table := display.Table{Header: []string{"FEEDBACK", "MEMBER", "OBJECT", "VALUE"}}
	for _, row := range rows {
		value := display.Cell{Text: cmp.Or(row.Value, `""`)}
		if row.Problem != "" {
			value = goodOrBad("("+row.Problem+")", false)
		}
		table.Add(display.Cell{Text: row.name}, display.Cell{Text: row.members}, display.Cell{Text: cmp.Or(row.Object, "-")}, value)
	}
	return table
}
