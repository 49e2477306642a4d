package render

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestARenderThatOverrunsDelaysOnlyItsTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tracker overrunTracker
		attempt := func(tenant string, takes time.Duration) (started bool, err error) {
			ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, errTimeout)
			defer cancel()
			start := make(chan struct{}, 1)
			_, err = tracker.run(ctx, tenant, func() (Result, error) {
				start <- struct{}{}
				time.Sleep(takes)
				return Result{}, nil
			})
			return len(start) == 1, err
		}
		if started, err := attempt("a", 150*time.Second); !started || !errors.Is(err, errTimeout) {
			t.Errorf("the slow render: started %v, %v", started, err)
		}
		if _, err := attempt("b", 0); err != nil {
			t.Errorf("another tenant: %v", err)
		}
		if started, err := attempt("a", 0); started || !errors.Is(err, errTimeout) {
			t.Errorf("a retry during the overrun: started %v, %v", started, err)
		}
		if _, err := attempt("a", 0); err != nil {
			t.Errorf("a retry that outlasts it: %v", err)
		}
	})
}

func TestAPanicIsAnError(t *testing.T) {
	if _, err := new(overrunTracker).run(t.Context(), "", func() (Result, error) { panic("hunter2") }); !errors.Is(err, errPanic) {
		t.Errorf("got %v", err)
	}
}
