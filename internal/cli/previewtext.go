package cli

import (
	"slices"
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
	if len(sub.Outcomes) == 0 {
		screen.Heading(sub.String() + ": " + sub.Summary())
		printIndented(screen, remarks...)
		printIndented(screen, sub.Error)
		screen.Line("")
	}
	for _, outcome := range sub.Outcomes {
		screen.Heading(sub.Place(outcome) + ": " + outcome.Summary())
		if len(remarks) == 0 && isUneventful(outcome) {
			continue
		}
		printIndented(screen, remarks...)
		remarks = nil
		printIndented(screen, outcome.Comparison())
		printIndented(screen, outcome.Notes...)
		printIndented(screen, outcome.Error)
		printPreviewObjects(screen, outcome.Objects)
	}
}

// isUneventful reports whether a heading says all, so that a long list of unchanged Subscriptions stays short.
func isUneventful(outcome preview.Outcome) bool {
	hasTexts := outcome.Error != "" || outcome.Why != "" || len(outcome.Notes) > 0
	return !hasTexts && !slices.ContainsFunc(outcome.Objects, preview.Object.IsListed)
}

// printPreviewObjects ends with an empty line.
func printPreviewObjects(screen *display.Screen, objects []preview.Object) {
	endsWithDiff := false
	for _, object := range objects {
		if !object.IsListed() {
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
