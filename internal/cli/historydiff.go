package cli

import (
	"context"
	"fmt"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/cli/control"
	"github.com/tplsync/tplsync/internal/cli/display"
	"github.com/tplsync/tplsync/pkg/report"
)

// entryJSON is what -o json prints for history --diff.
type entryJSON struct {
	Namespace string                `json:"namespace"`
	Name      string                `json:"name"`
	Entry     v1alpha1.HistoryEntry `json:"entry"`
	Objects   []changedObject       `json:"objects"`
	Warning   string                `json:"warning,omitempty"`
}

type changedObject struct {
	objectJSON
	// Members is set if only some members of a fleet have this change. It is a selector or a member's name.
	Members string `json:"members,omitempty"`
}

// showEntry shows what one entry of a history has changed.
func (a *app) showEntry(ctx context.Context, client control.Client, sub *v1alpha1.Subscription, ref control.EntryRef) error {
	changes, err := client.Changes(ctx, sub, ref)
	if err != nil {
		return fmt.Errorf("%s/%s: %w", sub.Namespace, sub.Name, err)
	}
	objects, err := withDiffs(changes)
	if err != nil {
		return err
	}
	if changes.Warning != "" {
		a.screen.Warning(changes.Warning)
	}
	if a.printsData() {
		a.screen.Data(entryJSON{Namespace: sub.Namespace, Name: sub.Name, Entry: changes.Entry, Objects: objects, Warning: changes.Warning})
		return nil
	}

	a.screen.Tables(historyTable([]historyRow{{entry: changes.Entry}}, false))
	if changes.Entry.Outcome == v1alpha1.OutcomeFailed {
		a.screen.Line(changes.Entry.Reason + ": " + changes.Entry.Message)
	}
	a.screen.Line("")
	for _, object := range objects {
		a.screen.Objects([]report.Object{object.forDisplay()}, display.Style{})
		a.screen.Diff(object.Diff)
	}
	return nil
}

func withDiffs(changes control.EntryChanges) ([]changedObject, error) {
	before := fmt.Sprint("entry-", changes.Entry.Number-1)
	after := fmt.Sprint("entry-", changes.Entry.Number)
	objects := make([]changedObject, len(changes.Differences))
	for i, difference := range changes.Differences {
		text, err := display.UnifiedBetween(before, after, difference.Diff)
		if err != nil {
			return nil, err
		}
		objects[i] = changedObject{objectJSON: objectJSON{Object: difference.Object, Diff: text}, Members: difference.Members}
	}
	return objects, nil
}

// forDisplay shows a hook as a manifest that has changed. A history does not say whether it ran.
func (c changedObject) forDisplay() report.Object {
	object := c.Object
	if object.Hook != "" {
		object.Hook = ""
		object.Name += " (hook)"
	}
	if c.Members != "" {
		object.Message = "only on " + c.Members
	}
	return object
}
