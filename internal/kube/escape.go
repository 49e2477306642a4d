package kube

import (
	"bytes"
	"fmt"
	"unicode/utf8"
)

// escapeForYAML makes JSON mean the same to the server, which reads an apply as
// YAML. That refuses some characters that JSON leaves raw, and folds U+0085 into a space.
func escapeForYAML(text []byte) []byte {
	unsafe := func(r rune) bool { return 0x7f <= r && r <= 0x9f || r == 0xfeff || r == 0xfffe || r == 0xffff }
	var escaped []byte
	for i := bytes.IndexFunc(text, unsafe); i >= 0; i = bytes.IndexFunc(text, unsafe) {
		r, size := utf8.DecodeRune(text[i:])
		escaped, text = fmt.Appendf(append(escaped, text[:i]...), `\u%04x`, r), text[i+size:]
	}
	if escaped == nil {
		return text
	}
	return append(escaped, text...)
}
