package variables

import (
	"regexp"
	"strings"
)

// This file finds expressions in text that may not be valid as a whole, which the library cannot parse.

// token matches an escape, the start of an expression with its variable, or an end.
var token = regexp.MustCompile(`\$\$|\$\{#?[\pL\pN_]*|\}`)

// expression is one ${…} in a text.
type expression struct {
	name string
	// start, nameEnd and end are offsets. end is that of the text if the brace is never closed.
	start, nameEnd, end int
	isClosed            bool
}

// expressionsIn returns a text's expressions in the order of their starts, also those within others.
func expressionsIn(text string) []expression {
	var found []expression
	var open []int
	for offset := 0; ; {
		match := token.FindStringIndex(text[offset:])
		if match == nil {
			return found
		}
		start := offset + match[0]
		offset += match[1]
		switch matched := text[start:offset]; {
		case strings.HasPrefix(matched, "${"):
			open = append(open, len(found))
			found = append(found, expression{name: strings.TrimLeft(matched, "${#"), start: start, nameEnd: offset, end: len(text)})
		case matched == "$$" && len(open) > 0:
			offset-- // The library knows no escapes within a default.
		case matched == "}" && len(open) > 0:
			innermost := &found[open[len(open)-1]]
			innermost.end = offset
			innermost.isClosed = true
			open = open[:len(open)-1]
		}
	}
}

// These replace the first and the last character of a hidden expression. YAML text cannot contain them.
const (
	hiddenDollar = '\x01'
	hiddenBrace  = '\x02'
)

// hide turns the expressions with certain variables into plain text for the library. Those within them still count.
func hide(text string, isHidden func(name string) bool) string {
	hidden := []byte(text)
	for _, e := range expressionsIn(text) {
		if e.isClosed && isHidden(e.name) {
			hidden[e.start] = hiddenDollar
			hidden[e.end-1] = hiddenBrace
		}
	}
	return string(hidden)
}

// reveal undoes hide.
var reveal = strings.NewReplacer(string(hiddenDollar), "$", string(hiddenBrace), "}").Replace
