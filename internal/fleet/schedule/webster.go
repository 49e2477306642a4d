package schedule

import (
	"cmp"
	"container/heap"
	"math"
)

// unlimited is a taker's limit if it has none.
const unlimited = math.MaxInt32

// taker is a member in one round of handing out replicas.
type taker struct {
	member string
	weight int64
	// has is the number that it starts with, and limit the most that it may end with.
	has, limit int32
	lot        uint64
}

// handOut gives each replica in turn to the taker with the highest weight / (2 × what it has + 1),
// and returns how many more each one gets. This is Webster's method. Under it, handing out more
// never gives a taker fewer, and a taker's leaving moves no replica between the others.
//
// A tie goes to the taker that has fewer. So takers of weight 0 get equal parts of what no other takes.
func handOut(replicas int32, takers []taker) map[string]int32 {
	var queue takerQueue
	for _, t := range takers {
		if t.has < t.limit {
			queue = append(queue, t)
		}
	}
	heap.Init(&queue)
	given := map[string]int32{}
	for ; replicas > 0 && len(queue) > 0; replicas-- {
		next := &queue[0]
		next.has++
		given[next.member]++
		if next.has == next.limit {
			heap.Pop(&queue)
		} else {
			heap.Fix(&queue, 0)
		}
	}
	return given
}

// takerQueue is a heap with the next taker on top.
type takerQueue []taker

func (q *takerQueue) Len() int      { return len(*q) }
func (q *takerQueue) Swap(i, j int) { (*q)[i], (*q)[j] = (*q)[j], (*q)[i] }
func (q *takerQueue) Push(t any)    { *q = append(*q, t.(taker)) }

func (q *takerQueue) Less(i, j int) bool {
	a, b := (*q)[i], (*q)[j]
	byQuotient := cmp.Compare(b.weight*(2*int64(a.has)+1), a.weight*(2*int64(b.has)+1))
	return cmp.Or(byQuotient, cmp.Compare(a.has, b.has), cmp.Compare(a.lot, b.lot)) < 0
}

func (q *takerQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
