package history

import (
	"encoding/base64"
	"reflect"
	"strings"
	"unicode"
)

// SameButForGenerated reports whether an earlier content differs from a chart's only in the values
// that the chart generates, such as passwords. Those are where first and second, two renders of it, disagree.
func SameButForGenerated(earlier, first, second Content) bool {
	if len(earlier.Views) == 0 || len(first.Views) == 0 {
		return false
	}
	for _, c := range compare(earlier, first) {
		if c.before == nil || c.after == nil {
			return false
		}
		again := byName(second.objectsFor(c.Members), second.Namespace)[c.Object]
		if again == nil || !couldBeRendered(c.before.Object, c.after.Object, again.Object) {
			return false
		}
	}
	return true
}

// couldBeRendered reports whether a value has all that two renders of it have in common.
func couldBeRendered(value, first, second any) bool {
	if reflect.DeepEqual(first, second) {
		return reflect.DeepEqual(value, first)
	}
	switch first := first.(type) {
	case map[string]any:
		fields, _ := value.(map[string]any)
		secondFields, _ := second.(map[string]any)
		for key, field := range first {
			if !couldBeRendered(fields[key], field, secondFields[key]) {
				return false
			}
		}
		return len(fields) == len(first)
	case []any:
		items, _ := value.([]any)
		secondItems, _ := second.([]any)
		if len(items) != len(first) || len(secondItems) != len(first) {
			return false
		}
		for i, item := range first {
			if !couldBeRendered(items[i], item, secondItems[i]) {
				return false
			}
		}
		return true
	case string:
		text, _ := value.(string)
		secondText, _ := second.(string)
		return sharesFixedParts(text, first, secondText)
	default:
		return value != nil
	}
}

// sharesFixedParts reports whether a text begins and ends with the whole words that two renders of it agree on.
func sharesFixedParts(text, first, second string) bool {
	decoded, isEncoded := decodeAll(text, first, second)
	if isEncoded {
		text, first, second = decoded[0], decoded[1], decoded[2]
	}
	shortest := min(len(first), len(second))
	start := 0
	for start < shortest && first[start] == second[start] {
		start++
	}
	end := 0
	for end < shortest-start && first[len(first)-1-end] == second[len(second)-1-end] {
		end++
	}
	// Two random words may begin or end alike by chance.
	prefix := strings.TrimRightFunc(first[:start], isInWord)
	suffix := strings.TrimLeftFunc(first[len(first)-end:], isInWord)
	return text != "" && strings.HasPrefix(text, prefix) && strings.HasSuffix(text, suffix)
}

func isInWord(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("+/=", r)
}

// decodeAll returns false unless every text is base64 of printable text, as in a Secret's data.
func decodeAll(texts ...string) ([]string, bool) {
	isBinary := func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsPrint(r) && !unicode.IsSpace(r) }
	decoded := make([]string, len(texts))
	for i, text := range texts {
		plain, err := base64.StdEncoding.DecodeString(text)
		if err != nil || strings.ContainsFunc(string(plain), isBinary) {
			return nil, false
		}
		decoded[i] = string(plain)
	}
	return decoded, true
}
