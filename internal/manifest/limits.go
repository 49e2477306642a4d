package manifest

import "sync/atomic"

const (
	maxObjects     = 100_000
	maxOrderBytes  = 256 << 20
	maxObjectBytes = 3 << 20
	// maxObjectText is the length past which an object is refused unparsed. It
	// leaves room for indentation and comments.
	maxObjectText = 4 * maxObjectBytes
	// maxAliased bounds the values that the aliases of one order stand for.
	maxAliased = 2_000_000
	maxDepth   = 1000
)

const (
	tooManyObjects = "the order has more than 100,000 objects"
	orderTooLarge  = "the order is larger than 256 MiB"
	objectTooLarge = "the object is larger than 3 MiB"
	aliasExplodes  = "aliases expand to more than 2,000,000 values"
	tooDeep        = "values are nested more than 1,000 deep, or an alias contains itself"
)

// budget is what the sections of one order have used between them.
type budget struct {
	objects, bytes, aliased atomic.Int64
}

// admit counts an object, and returns the limit that it breaks, if any.
func (b *budget) admit(object map[string]any) (cause string) {
	size := jsonSize(object)
	switch {
	case size > maxObjectBytes:
		return objectTooLarge
	case b.objects.Add(1) > maxObjects:
		return tooManyObjects
	case b.bytes.Add(size) > maxOrderBytes:
		return orderTooLarge
	}
	return ""
}

// jsonSize is a close lower bound of the value's length as JSON.
func jsonSize(value any) int64 {
	size := int64(1)
	switch value := value.(type) {
	case string:
		size = int64(len(value) + len(`""`))
	case []any:
		for _, item := range value {
			size += jsonSize(item) + int64(len(","))
		}
	case map[string]any:
		for key, item := range value {
			size += jsonSize(item) + int64(len(key)+len(`"":,`))
		}
	}
	return size
}
