package cli

import (
	"context"
	"reflect"
	"time"
)

// statusInterval is the shortest pause between two reads of status --watch. Pods, records and
// children are in many kinds and namespaces, and a user need not have the right to watch them.
const statusInterval = 2 * time.Second

// watchStatus shows the status, and then each change of it, until ctx ends. Only the first read may fail.
func (a *app) watchStatus(ctx context.Context, load statusLoader, flags statusFlags) error {
	var shown statusResult
	var lastFailure string
	for a.screen.Err() == nil {
		began := time.Now()
		result, err := load(ctx)
		switch {
		case err != nil && shown == nil:
			return err
		case ctx.Err() != nil:
			return nil
		case err != nil:
			if err.Error() != lastFailure {
				a.screen.Warning("the status above is out of date: " + err.Error())
			}
			lastFailure = err.Error()
		case shown == nil || lastFailure != "" || !reflect.DeepEqual(result.document(), shown.document()):
			a.showChange(result, flags)
			shown = result
			lastFailure = ""
		}

		// Reading takes at most a fifth of the time, so that a large host does not burden its cluster.
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(max(statusInterval, 4*time.Since(began))):
		}
	}
	return nil
}

func (a *app) showChange(result statusResult, flags statusFlags) {
	if a.printsData() {
		a.screen.DataLine(result.document())
	} else {
		a.screen.NewPage("As of " + time.Now().Format(time.TimeOnly))
		result.print(a, flags)
	}
	result.advise(a)
	if err := result.exit(); err != nil && err.Error() != "" {
		a.screen.Warning(err.Error())
	}
}
