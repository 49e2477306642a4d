package source

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

type weight int64

func (w weight) size() int64 { return int64(w) }

func TestTheCacheDropsWhatWasUsedLongestAgo(t *testing.T) {
	c := newCache(10)
	c.put("a", weight(1))
	c.put("a", weight(4))
	c.put("b", weight(4))
	c.get("a")
	c.put("c", weight(4))
	c.put("too large", weight(11))
	for key, want := range map[string]bool{"a": true, "b": false, "c": true, "too large": false} {
		if kept := c.get(key) != nil; kept != want {
			t.Errorf("%s: kept is %v", key, kept)
		}
	}
	if c.used != 8 {
		t.Errorf("the cache counts %d bytes", c.used)
	}
}

func TestACallerWhoLeavesFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(10)
		ctx, leave := context.WithCancel(t.Context())
		go func() {
			_, err := load(ctx, c, "key", func() (weight, error) {
				<-ctx.Done()
				return 0, ctx.Err()
			})
			if !errors.Is(err, context.Canceled) {
				t.Errorf("the caller who left got %v", err)
			}
		}()
		synctest.Wait()
		go func() {
			if got, err := load(t.Context(), c, "key", func() (weight, error) { return 1, nil }); got != 1 {
				t.Errorf("the caller who stayed got %v, %v", got, err)
			}
		}()
		synctest.Wait()
		leave()
		synctest.Wait()
	})
}
