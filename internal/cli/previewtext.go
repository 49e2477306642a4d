package cli

import (
	"strings"

	"github.com/tplsync/tplsync/internal/cli/display"
	"github.com/tplsync/tplsync/internal/cli/preview"
	"github.com/tplsync/tplsync/pkg/report"
)

// printPreview ends with the data loss and the summary, which a terminal then still shows.
func printPreview(screen *display.Screen, result preview.Report) {
	for _, sub := range result.Subscriptions {
		printPreviewOf(screen, sub)
	}
	for _, note := range result.Notes {
		screen.Line("note: " + note)
	}
	for _, loss := range result.DataLoss() {
		screen.Heading("data loss: " + loss.Object + " of " + loss.Place + " " + loss.Text)
	}
	summary := result.Summary()
	if result.Repository != "" {
		summary = result.Repository + ": " + summary
	}
	screen.Heading(summary)
}

func printPreviewOf(screen *display.Screen, sub preview.Subscription) {
	remarks := sub.Remarks()
	if sub.Revision != "" && sub.Differs() {
		remarks = append([]string{"revision " + sub.Revision}, remarks...)
	}
	if len(sub.Outcomes) == 0 {
		screen.Heading(sub.String() + ": " + sub.Summary())
		printIndented(screen, remarks...)
		printIndented(screen, sub.Error)
		screen.Line("")
	}
	for _, outcome := range sub.Outcomes {
		screen.Heading(sub.Place(outcome) + ": " + outcome.Summary())
		printIndented(screen, remarks...)
		remarks = nil
		printIndented(screen, outcome.Comparison())
		printIndented(screen, outcome.Notes...)
		printIndented(screen, outcome.Error)
		printPreviewObjects(screen, outcome.Objects)
	}
}

// printPreviewObjects ends with an empty line.
func printPreviewObjects(screen *display.Screen, objects []preview.Object) {
	endsWithDiff := false
	for _, object := range objects {
		if object.Action == report.Unchanged || object.Action == report.Shared {
			continue
		}
		screen.Objects([]report.Object{object.Result()}, display.Style{DryRun: true})
		for _, warning := range object.Warnings {
			printIndented(screen, "warning: "+warning)
		}
		screen.Diff(object.Diff)
		endsWithDiff = object.Diff != ""
	}
	if !endsWithDiff {
		screen.Line("")
	}
}

func printIndented(screen *display.Screen, texts ...string) {
	for _, text := range texts {
		for line := range strings.Lines(text) {
			screen.Line("  " + strings.TrimSuffix(line, "\n"))
		}
	}
}
