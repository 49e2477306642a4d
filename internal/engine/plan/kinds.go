package plan

import (
	"github.com/tplsync/tplsync/internal/kube/mark"
)

// HoldsData reports whether deleting an object can delete what no template brings back.
func HoldsData(key mark.Key) bool {
	return IsContainer(key) || mark.HasOwnData(key.GroupKind)
}

// IsContainer reports whether deleting an object deletes others that nothing ties to it.
func IsContainer(key mark.Key) bool {
	return key.GroupKind == mark.Namespace || key.GroupKind == mark.CRD
}
