package notice

import (
	"fmt"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/status"
)

// Summary returns one printable line about the Subscription that is called name.
func (n Notice) Summary(name string) string {
	var text string
	switch n.Kind {
	case v1alpha1.NoticeApplied:
		text = "applied " + n.Revision
	case v1alpha1.NoticeFailed:
		text = fmt.Sprintf("failed (%s)%s", n.Reason, prefixed(" at ", n.Revision))
	case v1alpha1.NoticeRolledBack:
		text = "was rolled back"
		if n.Automatic {
			text += " automatically"
		}
		text += prefixed(" from ", n.From) + " to " + n.Revision
	case v1alpha1.NoticeRecovered:
		text = fmt.Sprintf("recovered from %s, and is healthy at %s", n.Reason, n.Revision)
	case v1alpha1.NoticeAwaitingApproval:
		text = "waits for approval of " + n.Revision
	}
	return status.Clip(name + " " + text)
}

// Details returns up to three printable lines: the cause, the commit and the changes.
func (n Notice) Details() []string {
	var lines []string
	if n.Message != "" {
		lines = append(lines, "Cause: "+n.Message)
	}
	if n.Subject != "" {
		label := "Commit: "
		if n.Kind == v1alpha1.NoticeRolledBack {
			label = "Restored commit: "
		}
		lines = append(lines, label+n.Subject+prefixed(", by ", n.Author))
	}
	if n.Changes != nil {
		lines = append(lines, "Objects: "+status.DescribeChanges(*n.Changes))
	}
	for i, line := range lines {
		lines[i] = status.Clip(line)
	}
	return lines
}

// prefixed returns a value with a prefix, or nothing for an empty value.
func prefixed(prefix, value string) string {
	if value == "" {
		return ""
	}
	return prefix + value
}
