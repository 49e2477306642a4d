package fields

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Merge returns about what applying want would make of the live object: ours
// that want lacks is gone, and the rest is overlaid. The server's defaults for
// new fields are missing from it.
func (l Live) Merge(want map[string]any) map[string]any {
	return mergeFields(runtime.DeepCopyJSON(l.object), runtime.DeepCopyJSON(want), l.owners)
}

func mergeFields(live, want map[string]any, o owners) map[string]any {
	for name, value := range live {
		field := o.child("f:" + name)
		if _, wanted := want[name]; wanted || field.ours == nil {
			continue
		}
		if len(field.others) == 0 && name != "metadata" {
			delete(live, name)
		} else if fields, ok := value.(map[string]any); ok {
			mergeFields(fields, nil, field)
		} else if list, ok := value.([]any); ok && field.any(set.hasEntries) {
			live[name] = mergeEntries(list, nil, field)
		}
	}
	for name, value := range want {
		live[name] = merge(live[name], value, o.child("f:"+name))
	}
	return live
}

func merge(live, want any, o owners) any {
	switch want := want.(type) {
	case map[string]any:
		if fields, ok := live.(map[string]any); ok && (len(want) == 0 || !o.whole()) {
			return mergeFields(fields, want, o)
		}
	case []any:
		if list, ok := live.([]any); ok && o.any(set.hasEntries) {
			return mergeEntries(list, want, o)
		}
	}
	return want
}

func mergeEntries(live, want []any, o owners) []any {
	at := pair(want, live, o)
	var theirs []any
	for j, entry := range live {
		if owned, _ := o.entry(entry); !slices.Contains(at, j) && (owned.ours == nil || len(owned.others) > 0) {
			theirs = append(theirs, entry)
		}
	}
	merged := slices.Clone(want)
	for i, j := range at {
		if j >= 0 {
			owned, _ := o.entry(live[j])
			merged[i] = merge(live[j], want[i], owned)
		}
	}
	return append(merged, theirs...)
}

var (
	subscripts = regexp.MustCompile(`\[[^\]]*\]`)
	numbers    = regexp.MustCompile(`\d+`)
)

// Unblock returns Merge(want) less the fields, not in want, that the server's
// causes blame for its rejection of the apply. It returns nil if there are none.
func (l Live) Unblock(want map[string]any, rules []Rule, causes []metav1.StatusCause) map[string]any {
	merged := l.Merge(want)
	o := l.without(l.ruledPaths(rules))
	removed := false
	for _, cause := range causes {
		// A cause's positions are those of the server's own merge, so every entry is tried.
		names := strings.Split(subscripts.ReplaceAllString(cause.Field, ""), ".")
		if cause.Field != "" && names[0] != "metadata" && names[0] != "status" {
			u := unblocker{cause: cause}
			u.value(merged, want, names, o)
			removed = removed || u.removed
		}
	}
	if !removed {
		return nil
	}
	return merged
}

type unblocker struct {
	cause   metav1.StatusCause
	removed bool
}

func (u *unblocker) value(merged, want any, names []string, o owners) any {
	switch merged := merged.(type) {
	case map[string]any:
		if fields, ok := want.(map[string]any); ok && len(names) > 0 {
			u.fields(merged, fields, names, o)
		}
	case []any:
		if list, ok := want.([]any); ok && o.any(set.hasEntries) {
			return u.entries(merged, list, names, o)
		}
	}
	return merged
}

func (u *unblocker) fields(merged, want map[string]any, names []string, o owners) {
	name := names[0]
	_, present := merged[name]
	_, wanted := want[name]
	switch {
	case !present:
		return
	case !wanted && (len(names) == 1 || len(o.child("f:"+name).others) > 0):
		// A leftover, such as the rollingUpdate of a strategy that is now Recreate.
		delete(merged, name)
		u.removed = true
		return
	}
	merged[name] = u.value(merged[name], want[name], names[1:], o.child("f:"+name))
	if _, isList := merged[name].([]any); len(names) > 1 || isList {
		return
	}
	// Of two fields that exclude each other, the server may blame ours.
	for sibling := range merged {
		if _, wanted := want[sibling]; !wanted && sibling != "metadata" && len(o.child("f:"+sibling).others) > 0 {
			delete(merged, sibling)
			u.removed = true
		}
	}
}

// entries relies on Merge, which puts the wanted entries first.
func (u *unblocker) entries(merged, want []any, names []string, o owners) []any {
	for i := range want {
		owned, _ := o.entry(merged[i])
		u.value(merged[i], want[i], names, owned)
	}
	theirs := slices.DeleteFunc(merged[len(want):], func(entry any) bool {
		if len(names) != 1 {
			return len(names) == 0
		}
		fields, _ := entry.(map[string]any)
		return u.blames(fields[names[0]])
	})
	u.removed = u.removed || len(want)+len(theirs) < len(merged)
	return merged[:len(want)+len(theirs)]
}

// blames reports whether the cause is about a value. The server quotes one that is repeated or dangling.
func (u *unblocker) blames(value any) bool {
	switch value := value.(type) {
	case nil:
		return u.cause.Type == metav1.CauseTypeFieldValueRequired
	case string:
		return strings.Contains(u.cause.Message, strconv.Quote(value))
	default:
		return slices.Contains(numbers.FindAllString(u.cause.Message, -1), fmt.Sprint(value))
	}
}
