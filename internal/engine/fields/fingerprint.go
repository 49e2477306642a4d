package fields

import (
	"crypto/sha256"
	"encoding/binary"
	"math"

	"github.com/tplsync/tplsync/internal/kube/objjson"
	"github.com/tplsync/tplsync/pkg/extension"
)

// Fingerprint is a hash of the fields that a manager owns, and their values. It is
// stored in records: a change to how it is computed costs one apply an object.
type Fingerprint struct {
	// Core covers the fields that no rule names. A change to it is drift.
	Core uint64
	// Ruled covers the fields that a rule may retain. After a change to it, the object is read and compared.
	Ruled uint64
	// Order covers the order of our entries in the lists that no rule names, and a change has the
	// same effect. It is zero if no list has two entries, and in records of the first release.
	Order uint64
}

// Fingerprint takes the fingerprint of our fields.
func (l Live) Fingerprint(rules []Rule) Fingerprint {
	var ruled []byte
	core := l.ours
	for _, rule := range rules {
		for _, path := range rule.Path.Expand(l.object) {
			core = core.without(path, l.object)
			// An Appended list counts even if it is not ours: whoever appends may take all of it.
			ownedByUs := rule.When != extension.Always && l.ours.covers(path, l.object)
			if rule.When == extension.Appended || ownedByUs {
				value, _ := path.Get(l.object)
				ruled = appendValue(appendText(ruled, path.String()), value)
			}
		}
	}
	return Fingerprint{
		Core:  sum(appendOwned(make([]byte, 0, 2048), core, l.object, l.owners)),
		Ruled: sum(ruled),
		Order: sum(appendOwnedOrder(nil, core, l.object, l.owners)),
	}
}

func sum(data []byte) uint64 {
	if len(data) == 0 {
		return 0
	}
	hash := sha256.Sum256(data)
	return binary.BigEndian.Uint64(hash[:])
}

func appendOwned(out []byte, s set, live any, all owners) []byte {
	if s.isLeaf() {
		// An empty map or list in a template is a leaf too, and what is put into
		// it later is not ours. A change to a map that is ours as a whole still
		// shows, because the editor takes it.
		if _, isMap := live.(map[string]any); isMap || !all.whole() {
			live = nil
		}
		return appendValue(out, live)
	}
	for _, key := range objjson.SortedNames(make([]string, 0, 16), s) {
		if key != "." {
			out = appendOwned(appendText(out, key), s.child(key), valueAt(key, live), all.child(key))
		}
	}
	return append(out, '}')
}

func appendValue(out []byte, value any) []byte {
	switch value := value.(type) {
	case string:
		return appendText(append(out, 's'), value)
	case int64:
		return binary.AppendVarint(append(out, 'i'), value)
	case float64:
		return binary.AppendUvarint(append(out, 'd'), math.Float64bits(value))
	case bool:
		if value {
			return append(out, 't')
		}
		return append(out, 'f')
	case []any:
		out = append(out, '[')
		for _, entry := range value {
			out = appendValue(out, entry)
		}
		return append(out, ']')
	case map[string]any:
		out = append(out, '{')
		for _, key := range objjson.SortedNames(nil, value) {
			out = appendValue(appendText(append(out, 'k'), key), value[key])
		}
		return append(out, '}')
	default:
		return append(out, 'n')
	}
}

func appendText(out []byte, text string) []byte {
	return append(binary.AppendUvarint(out, uint64(len(text))), text...)
}

// Edits returns a hash of the fields that other managers own, and their values. A field
// that an editor has taken from us is in no Fingerprint, so only this shows its next change.
func (l Live) Edits() uint64 {
	var edits []byte
	for _, other := range l.others {
		edits = appendEdits(appendText(edits, other.name), other.set, l.object)
	}
	return sum(edits)
}

func appendEdits(out []byte, s set, live any) []byte {
	if s.isLeaf() {
		return appendValue(out, live)
	}
	for _, key := range objjson.SortedNames(nil, s) {
		if key != "." {
			out = appendEdits(appendText(out, key), s.child(key), valueAt(key, live))
		}
	}
	return append(out, '}')
}
