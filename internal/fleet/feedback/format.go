package feedback

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

var errTooLong = fmt.Errorf("the value is longer than the limit of %d bytes", maxText)

// format returns a string as it is, and any other value as JSON with sorted keys.
func format(value ref.Val) (string, error) {
	c := converter{budget: maxText}
	plain, err := c.convert(value)
	if err != nil {
		return "", err
	}
	text, isString := plain.(string)
	if !isString {
		text, err = encode(plain)
		if err != nil {
			return "", err
		}
	}
	if len(text) > maxText {
		return "", errTooLong
	}
	return strings.ToValidUTF8(text, ""), nil
}

func encode(plain any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(plain); err != nil {
		return "", fmt.Errorf("the value has no JSON form: %w", err)
	}
	return strings.TrimSuffix(text.String(), "\n"), nil
}

// unwrap returns the value of an optional, or null if it has none.
func unwrap(value ref.Val) ref.Val {
	optional, isOptional := value.(*types.Optional)
	switch {
	case !isOptional:
		return value
	case optional.HasValue():
		return unwrap(optional.GetValue())
	default:
		return types.NullValue
	}
}

// converter turns CEL's values into plain ones. CEL's own conversion has no limit, and a cheap
// expression can nest one list in another until the whole is too large for any memory.
type converter struct {
	// budget falls by no more than the bytes that the text will have.
	budget int
}

func (c *converter) convert(value ref.Val) (any, error) {
	if c.budget < 0 {
		return nil, errTooLong
	}
	c.budget--
	switch value := unwrap(value).(type) {
	case types.Null:
		return nil, nil
	case types.Bool, types.Int, types.Uint, types.Double:
		return value.Value(), nil
	case types.String:
		c.budget -= len(value)
		return string(value), nil
	case types.Timestamp, types.Duration:
		return value.ConvertToType(types.StringType).Value(), nil
	case traits.Mapper:
		return c.convertMap(value)
	case traits.Lister:
		return c.convertList(value)
	default:
		return nil, fmt.Errorf("a value of the type %s has no JSON form", value.Type().TypeName())
	}
}

func (c *converter) convertList(list traits.Lister) ([]any, error) {
	items := []any{}
	for entries := list.Iterator(); entries.HasNext() == types.True; {
		item, err := c.convert(entries.Next())
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func (c *converter) convertMap(mapping traits.Mapper) (map[string]any, error) {
	fields := map[string]any{}
	for keys := mapping.Iterator(); keys.HasNext() == types.True; {
		key := keys.Next()
		name, isString := key.(types.String)
		if !isString {
			return nil, fmt.Errorf("a map with a key of the type %s has no JSON form", key.Type().TypeName())
		}
		c.budget -= len(name)
		field, err := c.convert(mapping.Get(key))
		if err != nil {
			return nil, err
		}
		fields[string(name)] = field
	}
	return fields, nil
}
