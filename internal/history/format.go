package history

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/tplsync/tplsync/internal/base/compress"
)

const (
	formatVersion = 1
	// maxSize is that of the largest order. maxStored bounds what is left of it after compression.
	maxSize   = 256 << 20
	maxStored = 16 << 20
)

// ErrUnreadable means that an entry's content will never be read, unlike after a failed request.
var ErrUnreadable = errors.New("cannot be read")

// document is the stored form of a Content. It is gzipped JSON.
type document struct {
	Version int `json:"version"`
	// Salt is random, so that the digest in the status reveals nothing about a Secret.
	Salt string `json:"salt"`
	Content
	// SharesObjects is set if the archive's objects are left out, because they are those of the first view.
	SharesObjects bool `json:"sharesObjects,omitempty"`
}

func encode(content Content) ([]byte, error) {
	doc := document{Version: formatVersion, Salt: rand.Text(), Content: content}
	if len(content.Archive.Objects) > 0 && reflect.DeepEqual(content.Archive.Objects, content.Objects()) {
		doc.SharesObjects = true
		doc.Archive.Objects = nil
	}
	data, err := json.Marshal(doc)
	if err != nil {
		return nil, errors.New("an object has a value with no JSON form")
	}
	stored := compress.Compress(data)
	if len(data) > maxSize || len(stored) > maxStored {
		return nil, fmt.Errorf("they take more than %d MiB, or %d MiB when compressed", maxSize>>20, maxStored>>20)
	}
	return stored, nil
}

// decode gives no detail of a parser's error, which may quote a Secret's value.
func decode(stored []byte) (Content, error) {
	data, err := compress.Decompress(stored, maxSize)
	if err != nil {
		return Content{}, fmt.Errorf("%w: they are damaged", ErrUnreadable)
	}
	var doc document
	// The version is checked before the error, because a newer format may change a field's type.
	err = json.Unmarshal(data, &doc)
	if doc.Version > formatVersion {
		return Content{}, fmt.Errorf("%w: they have format %d, which needs a newer tplsync", ErrUnreadable, doc.Version)
	}
	if err != nil || doc.Version != formatVersion {
		return Content{}, fmt.Errorf("%w: they are damaged", ErrUnreadable)
	}
	if doc.SharesObjects {
		doc.Archive.Objects = doc.Objects()
	}
	return doc.Content, nil
}

func digestOf(stored []byte) string {
	sum := sha256.Sum256(stored)
	return hex.EncodeToString(sum[:])
}
