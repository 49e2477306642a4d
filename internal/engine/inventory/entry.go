// Package inventory defines what a record says about an owner: the options of its
// last order, and an entry for each of its objects. It has only types and does no
// I/O. Package record stores them.
package inventory

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/internal/engine/fields"
	"github.com/tplsync/tplsync/internal/engine/template"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/report"
)

// Entry is one object that the owner has, or may have, in the cluster.
type Entry struct {
	mark.Key
	// Version and Resource say where the object was last written. Resource is empty if
	// the cluster has never served the kind, so that the object cannot exist.
	Version, Resource string
	// UID is empty from before the object is created until the answer is recorded.
	UID types.UID
	// Applied is the hash of the last applied template. Wave, Fingerprint and Memo are of that apply.
	Applied     template.Hash
	Wave        int32
	Fingerprint fields.Fingerprint
	Memo        fields.Memo

	// Retains is set if the next apply needs the live object, to retain fields.
	Retains bool
	// Claimed is set if another owner owns the object, and this owner has a claim on it.
	Claimed bool
	// Adopted is set if the object existed before the owner took it over.
	Adopted bool
	// Implicit, Release and RunsOnce are the template's directives.
	Implicit, Release, RunsOnce bool
	// Orphan is set once the object has left the order.
	Orphan bool
	// Recreating is set from before the old object is deleted until the new one exists.
	Recreating bool
	// Finished is set for a Job that ran once and has gone, and Failed if it was seen to fail.
	Finished, Failed bool
	// Hook is set if the object is a hook's. Nothing heals it.
	Hook HookName

	// Note is the last outcome, unless the object is simply in place.
	Note *Note
}

// NeverApplied reports whether the owner has neither applied nor claimed the object, as far as is recorded.
func (e Entry) NeverApplied() bool { return e.Applied == template.Hash{} && !e.Claimed }

// Note is an object's outcome. It is stored so that a status can be given without the templates.
type Note struct {
	Action  report.Action `json:"action"`
	Reason  report.Reason `json:"reason,omitempty"`
	Message string        `json:"message,omitempty"`
}
