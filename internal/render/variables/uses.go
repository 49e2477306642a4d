package variables

import (
	"bytes"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tplsync/tplsync/internal/kube/objjson"
)

// maxNamesLength bounds the list of names, which every Delivery stores. LabelPrefix stands for a longer one.
const maxNamesLength = 1024

// memberPrefix begins the name of every member variable.
const memberPrefix = "member_"

// Uses collects the member variables that texts and objects use.
type Uses struct {
	own   Set
	names sets.Set[string]
}

// NewUses leaves out the member variables that own hides.
func NewUses(own Set) Uses { return Uses{own: own, names: sets.New[string]()} }

// AddText adds those of a text. If that is a chart's template which computes a label's key, all labels count.
func (u Uses) AddText(data []byte) {
	if !bytes.Contains(data, []byte(memberPrefix)) {
		return
	}
	text := string(data)
	for _, e := range expressionsIn(text) {
		if !u.own.leavesToMember(e.name) {
			continue
		}
		isComputed := strings.HasSuffix(e.name, "_") || strings.HasPrefix(text[e.nameEnd:], "{{")
		if isComputed && e.name != MemberName {
			u.names.Insert(LabelPrefix)
		} else {
			u.names.Insert(e.name)
		}
	}
}

// AddObjects adds those of the objects that do not turn substitution off.
func (u Uses) AddObjects(objects []*unstructured.Unstructured) {
	for _, object := range objects {
		// Apply reports both errors.
		if exempt, _ := isExempt(object); !exempt {
			text, _ := objjson.Encode(object.Object)
			u.AddText(text)
		}
	}
}

// Union joins results of Uses.Names.
func Union(lists ...[]string) []string {
	return Uses{names: sets.New(slices.Concat(lists...)...)}.Names()
}

// Names returns the variables, sorted, for Member.Only.
func (u Uses) Names() []string {
	names := sets.List(u.names)
	if !u.names.Has(LabelPrefix) && len(strings.Join(names, ",")) <= maxNamesLength {
		return names
	}
	if u.names.Has(MemberName) {
		return []string{LabelPrefix, MemberName}
	}
	return []string{LabelPrefix}
}
