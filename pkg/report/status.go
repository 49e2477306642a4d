package report

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// Result is the answer to an order or a purge: one entry for each object,
// templates in the order of applying and then orphans in the order of deleting.
type Result struct {
	Host    types.NamespacedName
	Objects []Object
	// Warnings are about no single object. A purge without a record says here where it could not search.
	Warnings []string
}

// Applied reports whether no object is waiting, terminating or failed.
func (r Result) Applied() bool {
	return !slices.ContainsFunc(r.Objects, func(o Object) bool { return !o.Action.Done() })
}

// Healthy reports whether every wanted object is healthy, apart from those that are LeftMissing.
func (r Result) Healthy() bool {
	return !slices.ContainsFunc(r.Objects, func(o Object) bool { return o.Health != "" && o.Health != Healthy && !o.LeftMissing() })
}

// Status is a host's current state. An object's action is the last thing that
// happened to it since its source's last order, so "created" stays "created"
// and what that order pruned is still listed.
type Status struct {
	Result
	// Sources is sorted by name. It is empty for a host that has no record.
	Sources []Source
}

// Applied reports whether every source has run and no object is waiting,
// terminating or failed.
func (s Status) Applied() bool {
	return s.Result.Applied() && !slices.ContainsFunc(s.Sources, func(s Source) bool { return s.Queued || s.Err != nil })
}

// Source is the state of one of a host's sources.
type Source struct {
	Name string
	// Revision is that of the source's last order.
	Revision string
	// Queued is set while an order or a purge has not had its first run, so
	// that the rest of the status describes the previous one.
	Queued bool
	// Purging is set while a purge is unfinished.
	Purging   bool
	Suspended bool
	// ReportsDrift is set if the last order reports drift, and does not heal it.
	ReportsDrift bool
	// Installed is set once an order has been applied whole, and its hooks have succeeded. A purge unsets it.
	Installed bool
	// Err is what stopped the last run as a whole, such as a damaged record.
	Err error
}

// Plan is what an order would do.
type Plan struct {
	Result
	// Diffs has an entry for each object that would be created, updated,
	// recreated or pruned, in the order of Objects.
	Diffs []Diff
}

// Diff is an object before and after an order. Both sides are free of status,
// server-set metadata and marks. A Secret's values are replaced by
// placeholders, which differ between the sides where the values do.
type Diff struct {
	Object Object
	// Before is nil for a creation, and After for a prune.
	Before, After *unstructured.Unstructured
}
