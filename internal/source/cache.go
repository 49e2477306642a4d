package source

import (
	"container/list"
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/singleflight"
)

// sized is what the cache holds.
type sized interface{ size() int64 }

// cache keeps what was used last, up to a number of bytes.
type cache struct {
	flights singleflight.Group

	mu          sync.Mutex
	used, limit int64
	byAge       list.List // of cacheEntry, newest first
	byKey       map[string]*list.Element
}

type cacheEntry struct {
	key   string
	value sized
}

func newCache(limit int64) *cache {
	return &cache{limit: limit, byKey: map[string]*list.Element{}}
}

func (c *cache) get(key string) sized {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.byKey[key]
	if element == nil {
		return nil
	}
	c.byAge.MoveToFront(element)
	return element.Value.(cacheEntry).value
}

func (c *cache) put(key string, value sized) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.byKey[key]; old != nil {
		c.remove(old)
	}
	if value.size() > c.limit {
		return
	}
	c.byKey[key] = c.byAge.PushFront(cacheEntry{key, value})
	for c.used += value.size(); c.used > c.limit; {
		c.remove(c.byAge.Back())
	}
}

func (c *cache) remove(element *list.Element) {
	entry := c.byAge.Remove(element).(cacheEntry)
	delete(c.byKey, entry.key)
	c.used -= entry.value.size()
}

// load returns the value for key, and has it fetched once however many ask.
// Failures are not kept. If the caller who was fetching leaves, another takes over.
func load[T sized](ctx context.Context, c *cache, key string, fetch func() (T, error)) (T, error) {
	var none T
	for ctx.Err() == nil {
		flight := c.flights.DoChan(key, func() (any, error) {
			if value := c.get(key); value != nil {
				return value, nil
			}
			value, err := fetch()
			if err == nil {
				c.put(key, value)
			}
			return value, err
		})
		select {
		case <-ctx.Done():
		case result := <-flight:
			if result.Err == nil {
				return result.Val.(T), nil
			}
			if !errors.Is(result.Err, context.Canceled) && !errors.Is(result.Err, context.DeadlineExceeded) {
				return none, result.Err
			}
		}
	}
	return none, ctx.Err()
}
