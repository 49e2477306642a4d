package run

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/internal/mark"
	"github.com/tplsync/tplsync/internal/plan"
	"github.com/tplsync/tplsync/internal/record"
	"github.com/tplsync/tplsync/internal/template"
	"github.com/tplsync/tplsync/pkg/report"
)

// maxNews is the most changed objects that are worth naming. Past it, a run looks at all.
const maxNews = 32

// News is what the watches have seen of an owner's objects since its last run.
type News struct {
	names []string
	all   bool
	// failed has the objects that went while they were unhealthy, as a failed Job with a TTL does.
	failed []types.UID
}

// Changed adds an object that has changed.
func (n *News) Changed(name string) {
	switch {
	case n.all || slices.Contains(n.names, name):
	case len(n.names) == maxNews:
		n.Missed()
	default:
		n.names = append(n.names, name)
	}
}

// Missed adds that any object may have changed.
func (n *News) Missed() { n.names, n.all = nil, true }

// WentUnhealthy adds an object that was unhealthy when it went.
func (n *News) WentUnhealthy(uid types.UID) { n.failed = append(n.failed, uid) }

// Add adds later news.
func (n *News) Add(later News) {
	n.all, n.failed = n.all || later.all, append(n.failed, later.failed...)
	for _, name := range later.names {
		n.Changed(name)
	}
}

// narrow makes the run's items of just the objects that are in the news, if
// nothing else can need it. One heal then costs the same in a host of any size.
func (r *run) narrow() bool {
	if r.Cause != Woken || !r.state.steady || r.News.all {
		return false
	}
	var templates []*template.Template
	for _, t := range r.Templates {
		if slices.Contains(r.News.names, t.Name) {
			templates = append(templates, t)
		}
	}
	var wanted []*item
	for _, t := range templates {
		resource, served := r.kinds.Exact(t.GroupVersionKind())
		key := t.Key(resource.Namespaced)
		entry := r.record.Entry(key)
		if !served || entry == nil || plan.IsContainer(key) {
			return false // Others may depend on it.
		}
		it := &item{}
		r.want(it, t, map[mark.Key]*record.Entry{key: entry}, nil)
		wanted = append(wanted, it)
	}
	for _, name := range r.News.names {
		if r.record.Entry(namespaceKey(name)) != nil {
			return false
		}
	}
	sortForApplying(wanted)
	r.wanted, r.narrowed = wanted, true
	return true
}

// amended returns the owner's status with the outcomes of a narrowed run in it.
func (r *run) amended() []report.Object {
	objects := r.state.objects
	copied := false
	for _, it := range r.wanted {
		now := r.object(it)
		i := slices.IndexFunc(objects, func(o report.Object) bool {
			return o.Name == now.Name && o.Kind == now.Kind && o.Namespace == now.Namespace && o.APIVersion == now.APIVersion
		})
		if carryOver(&now, &objects[i]); !SameObject(now, objects[i]) {
			if !copied {
				objects, copied = slices.Clone(objects), true // Callers have the old one.
			}
			objects[i] = now
		}
	}
	return objects
}

// SameObject reports whether two outcomes of one source say the same.
func SameObject(a, b report.Object) bool {
	return a.Name == b.Name && a.Action == b.Action && a.Health == b.Health && a.Reason == b.Reason && a.Message == b.Message &&
		a.HealthMessage == b.HealthMessage && a.Passing == b.Passing && a.Namespace == b.Namespace && a.Kind == b.Kind &&
		a.APIVersion == b.APIVersion && slices.Equal(a.Drift, b.Drift) && slices.Equal(a.Warnings, b.Warnings)
}
