package fleet

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// maxScalePathBytes bounds the packed form. It is enough for about 1,000 kinds.
const maxScalePathBytes = 64 << 10

// scalePathEntry matches one packed entry, such as "Rollout.argoproj.io=.spec.replicas".
var scalePathEntry = regexp.MustCompile(`^([A-Za-z0-9-]{1,63})\.([a-z0-9.-]{1,253})=(\.spec(?:\.[A-Za-z0-9_-]+){1,16})$`)

// ScalePaths has the custom kinds with a scale subresource, and for each the field with its
// number of replicas, such as ".spec.replicas".
type ScalePaths map[schema.GroupKind]string

// PackScalePaths returns the paths as they go with each heartbeat. Equal paths give equal text.
// It leaves out what UnpackScalePaths would.
func PackScalePaths(paths ScalePaths) string {
	var entries []string
	for kind, path := range paths {
		if entry := kind.String() + "=" + path; scalePathEntry.MatchString(entry) {
			entries = append(entries, entry)
		}
	}
	slices.Sort(entries)
	return clipEntries(strings.Join(entries, " "))
}

// UnpackScalePaths undoes PackScalePaths. A member wrote the text, so malformed entries and
// those beyond the limit are left out.
func UnpackScalePaths(packed string) ScalePaths {
	paths := ScalePaths{}
	for entry := range strings.FieldsSeq(clipEntries(packed)) {
		if match := scalePathEntry.FindStringSubmatch(entry); match != nil {
			paths[schema.GroupKind{Kind: match[1], Group: match[2]}] = match[3]
		}
	}
	return paths
}

// clipEntries keeps the whole entries that fit in the limit.
func clipEntries(packed string) string {
	if len(packed) <= maxScalePathBytes {
		return packed
	}
	end := strings.LastIndexByte(packed[:maxScalePathBytes+1], ' ')
	return packed[:max(end, 0)]
}
