package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/cli/control"
)

// waitHelp ends the help of each command that waits for a change to be applied.
const waitHelp = `The command waits for the outcome. The manager continues even if you stop it. The exit code is 0 for
applied and healthy, 1 for failed or unfinished, 2 if nothing was asked for, and 3 for applied but not healthy.`

// requestFlags are those of the commands that make a request of the manager.
type requestFlags struct {
	selection selectionFlags
	wait      bool
	timeout   timeout
}

func (a *app) addRequestFlags(cmd *cobra.Command, flags *requestFlags) {
	a.addSelection(cmd, &flags.selection)
	cmd.Flags().BoolVar(&flags.wait, "wait", true, "wait for the outcome; --wait=false only makes the request")
	flags.timeout.register(cmd.Flags())
}

// The states that a command adds to those of package control.
const (
	// stateRefused means that the request was not made.
	stateRefused control.State = "refused"
	// stateRequested means that the request was made, and not waited for.
	stateRequested control.State = "requested"
)

// requestResult is what has become of the request for one Subscription. -o json prints it.
type requestResult struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Request says what was asked for.
	Request string `json:"request,omitempty"`
	control.Progress
	Warnings []string `json:"warnings,omitempty"`

	sent control.Request
}

type requestsJSON struct {
	Subscriptions []*requestResult `json:"subscriptions"`
}

// about begins a message with the Subscription's name.
func (r *requestResult) about(message string) string {
	return r.Namespace + "/" + r.Name + ": " + message
}

// request runs an action on each of the chosen Subscriptions. A refusal for one does not stop the others.
func (a *app) request(ctx context.Context, names []string, flags requestFlags, action control.Action) error {
	ctx, cancel := flags.timeout.context(ctx)
	defer cancel()
	client, subs, err := a.selectSubscriptions(ctx, names, flags.selection)
	if err != nil {
		return err
	}
	results := make([]*requestResult, len(subs))
	for i, sub := range subs {
		results[i] = a.send(ctx, client, sub, action)
	}
	if flags.wait {
		a.awaitAll(ctx, client, results)
	}
	if a.printsData() {
		a.screen.Data(requestsJSON{Subscriptions: results})
	}
	if code := exitCodeFor(results); code != exitDone {
		return &exitError{code: code}
	}
	return nil
}

func (a *app) send(ctx context.Context, client control.Client, sub *v1alpha1.Subscription, action control.Action) *requestResult {
	result := &requestResult{Namespace: sub.Namespace, Name: sub.Name}
	if ctx.Err() != nil {
		return a.refuse(result, context.Cause(ctx))
	}
	request, err := client.Send(ctx, sub, action)
	if err != nil {
		return a.refuse(result, err)
	}
	result.sent = request
	result.Request = request.Summary
	result.Warnings = request.Warnings
	result.State = stateRequested
	a.resultLine(result.about(request.Summary))
	for _, warning := range request.Warnings {
		a.screen.Warning(result.about(warning))
	}
	return result
}

func (a *app) refuse(result *requestResult, cause error) *requestResult {
	result.Progress = refusal(cause)
	a.screen.Error(result.about(cause.Error()))
	return result
}

// refusal is the outcome of a request that ended with an error. Only one that was surely not made counts as refused.
func refusal(cause error) control.Progress {
	if errors.Is(cause, control.ErrUnconfirmed) {
		return control.Progress{State: control.Failed, Message: cause.Error()}
	}
	return control.Progress{State: stateRefused, Message: cause.Error()}
}

// awaitAll waits for the requests in parallel, and shows each step and each outcome as it comes.
func (a *app) awaitAll(ctx context.Context, client control.Client, results []*requestResult) {
	var screen sync.Mutex
	var waits sync.WaitGroup
	for _, result := range results {
		if result.State != stateRequested {
			continue
		}
		showStep := func(step control.Progress) {
			screen.Lock()
			defer screen.Unlock()
			a.screen.Note(result.about(step.String()))
		}
		waits.Go(func() {
			outcome, err := client.Await(ctx, result.sent, showStep)
			screen.Lock()
			defer screen.Unlock()
			result.Progress = outcome
			a.showOutcome(result, err)
		})
	}
	waits.Wait()
}

// showOutcome takes the error that ended the wait early, if any.
func (a *app) showOutcome(result *requestResult, waitErr error) {
	switch {
	case waitErr != nil:
		a.screen.Error(result.about(fmt.Sprintf("%s; the request stands, and the last state was: %s", waitErr, result.Progress)))
	case result.State == control.Done:
		a.resultLine(result.about(result.Message))
	default:
		a.screen.Error(result.about(result.String()))
	}
	if hint := hintFor(result); hint != "" {
		a.screen.Hint(hint)
	}
}

func hintFor(result *requestResult) string {
	command := func(verb string) string {
		return fmt.Sprintf(`"tplsync %s %s -n %s"`, verb, result.Name, result.Namespace)
	}
	switch {
	case result.Reason == v1alpha1.ReasonAwaitingApproval:
		return command("approve") + " shows the change that waits"
	case result.State == control.Done || result.State == control.Held || result.Reason == "":
		return ""
	default:
		return command("status") + " shows the cause"
	}
}

// resultLine writes a line of the text output. With -o json, stdout has the document alone.
func (a *app) resultLine(text string) {
	if !a.printsData() {
		a.screen.Line(text)
	}
}

func exitCodeFor(results []*requestResult) int {
	states := make([]control.State, len(results))
	for i, result := range results {
		states[i] = result.State
	}
	return exitCodeOfStates(states)
}

// exitCodeOfStates follows apply: what is unfinished outranks what is unhealthy.
func exitCodeOfStates(states []control.State) int {
	allAre := func(wanted ...control.State) bool {
		return !slices.ContainsFunc(states, func(state control.State) bool { return !slices.Contains(wanted, state) })
	}
	switch {
	case allAre(stateRefused):
		return exitRefused
	case allAre(control.Done, stateRequested):
		return exitDone
	case allAre(control.Done, control.Applied, control.Unhealthy):
		return exitUnhealthy
	default:
		return exitUnfinished
	}
}
