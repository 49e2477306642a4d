package pipeline

import (
	"context"
	"sync"
	"time"
)

const (
	turnsInAll       = 8
	turnsInNamespace = 4
	// turnLength is how long work counts against the limits. What takes longer is
	// most likely waiting for a server, and must not make others wait with it.
	turnLength = 3 * time.Second
)

// turns keeps a commit that a thousand Subscriptions follow from being fetched
// and rendered a thousand times at once. No namespace gets every turn.
type turns struct {
	all chan struct{}

	mu         sync.Mutex
	namespaces map[string]*line
}

// line is one namespace's turns, and the number of callers who have or want one.
type line struct {
	turns   chan struct{}
	callers int
}

func newTurns() *turns {
	return &turns{all: make(chan struct{}, turnsInAll), namespaces: map[string]*line{}}
}

// take waits for a turn, which lasts until done is called or turnLength is over.
func (t *turns) take(ctx context.Context, namespace string) (done func(), err error) {
	own := t.join(namespace)
	if !put(ctx, own) {
		t.leave(namespace)
		return nil, ctx.Err()
	}
	if !put(ctx, t.all) {
		<-own
		t.leave(namespace)
		return nil, ctx.Err()
	}
	end := sync.OnceFunc(func() {
		<-t.all
		<-own
		t.leave(namespace)
	})
	lapse := time.AfterFunc(turnLength, end)
	return func() { lapse.Stop(); end() }, nil
}

func put(ctx context.Context, turns chan<- struct{}) bool {
	select {
	case turns <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (t *turns) join(namespace string) chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.namespaces[namespace] == nil {
		t.namespaces[namespace] = &line{turns: make(chan struct{}, turnsInNamespace)}
	}
	t.namespaces[namespace].callers++
	return t.namespaces[namespace].turns
}

func (t *turns) leave(namespace string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.namespaces[namespace].callers--; t.namespaces[namespace].callers == 0 {
		delete(t.namespaces, namespace)
	}
}
