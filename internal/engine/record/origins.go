package record

import (
	"bytes"
	"fmt"
)

// maxOrigins is what the head has room for beside its entries and templates, after compression.
const maxOrigins = 64 << 10

// SetOrigins replaces the caller's notes on where the templates came from. They are in the head, so
// that they cost no request of their own. If they are too large for it, the record has none.
func (r *Record) SetOrigins(origins map[string]string) {
	var encoded []byte
	if len(origins) > 0 {
		encoded = encodeJSON(origins)
	}
	if len(encoded) > maxOrigins {
		encoded = nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case bytes.Equal(r.origins, encoded):
	case r.origins == nil:
		r.dirty = max(r.dirty, dirtyHint) // A record of an earlier release is not written only to add them.
	default:
		r.dirty = max(r.dirty, dirtyOutcome)
	}
	r.origins = encoded
}

// Origins decodes the origins of a record that has just been loaded.
func (s *Store) Origins(record *Record) (map[string]string, error) {
	if record.origins == nil {
		return nil, nil
	}
	var origins map[string]string
	if err := decodeJSON(record.origins, &origins); err != nil {
		return nil, s.unreadable(record.Owner, fmt.Errorf("its list of origins %w", err))
	}
	return origins, nil
}
