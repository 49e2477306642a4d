package cli

import (
	"slices"

	"github.com/tplsync/tplsync/internal/cli/display"
	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

// resultJSON is what -o json prints for a host.
type resultJSON struct {
	Host    string       `json:"host"`
	Objects []objectJSON `json:"objects"`
	// Warnings are about no single object.
	Warnings []string `json:"warnings,omitempty"`
}

type objectJSON struct {
	report.Object
	// Diff is set by the diff command.
	Diff string `json:"diff,omitempty"`
}

func toJSON(result report.Result) resultJSON {
	objects := make([]objectJSON, len(result.Objects))
	for i, object := range result.Objects {
		objects[i].Object = object
	}
	return resultJSON{Host: result.Host.String(), Objects: objects, Warnings: result.Warnings}
}

// announce writes to stderr what happens to a chart's release, and the renderer's warnings.
func (a *app) announce(read manifests) {
	if read.release != nil {
		a.screen.Note(describeRelease(read.release))
	}
	for _, note := range read.notes {
		a.screen.Warning(note)
	}
}

// finish shows the result of an apply or purge, and returns an error with its exit code.
func (a *app) finish(result report.Result, err error, style display.Style) error {
	hasResult := err == nil || len(result.Objects) > 0
	if hasResult && !changedNothing(result, err) {
		a.show(result, style)
	}
	return exitFor(result, err, style.Health)
}

func (a *app) show(result report.Result, style display.Style) {
	if a.printsData() {
		a.screen.Data(toJSON(result))
	} else {
		a.screen.Objects(result.Objects, style)
		a.screen.Summary(result, style)
	}
	for _, warning := range result.Warnings {
		a.screen.Warning(warning)
	}
	a.advise(result.Objects)
}

// remedies name the flag that resolves each reason. The library's messages cannot name flags.
var remedies = []struct {
	reason report.Reason
	// flag is the one that the hint names, if any. A command without it does not give the hint.
	flag string
	hint string
}{
	{reason: report.ReasonNotOwned, flag: "adopt", hint: "--adopt takes over existing objects that tplsync does not manage"},
	{reason: report.ReasonConflict, flag: "take-from", hint: "--take-from NAMESPACE/HOST takes over another host's objects"},
	{reason: report.ReasonImmutable, flag: "recreate", hint: "--recreate replaces objects whose immutable fields change"},
	{reason: report.ReasonHookFailed, hint: "running the command again retries the hook that failed"},
	{reason: report.ReasonPruneBlocked, flag: "prune", hint: "--prune=despite-failures prunes even if an object failed"},
}

// advise writes the warnings and hints for objects to stderr.
func (a *app) advise(objects []report.Object) {
	for _, object := range objects {
		for _, warning := range object.Warnings {
			a.screen.Warning(object.String() + ": " + warning)
		}
	}
	if !slices.ContainsFunc(objects, func(o report.Object) bool { return o.Action == report.Failed }) {
		return
	}
	for _, remedy := range remedies {
		if remedy.flag != "" && a.command.Flag(remedy.flag) == nil {
			continue
		}
		if slices.ContainsFunc(objects, func(o report.Object) bool { return o.Reason == remedy.reason && !o.Action.Done() }) {
			a.screen.Hint(remedy.hint)
		}
	}
}

type progressBar struct{ *display.Bar }

// newBar returns a bar that stays hidden while logs share its terminal.
func (a *app) newBar(health bool) progressBar {
	return progressBar{a.screen.NewBar(a.verbosity == 0, health)}
}

func (b progressBar) step(p synchronizer.Progress) { b.Step(p.Object, p.Done, p.Total) }
