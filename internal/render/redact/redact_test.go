package redact

import (
	"strings"
	"testing"
)

func TestMessage(t *testing.T) {
	secrets := []string{"hunter2", "hunter2-longer", "first \"line\"\nsecond line", "1"}
	for message, want := range map[string]string{
		"line 1: hunter2-longer and hunter2":  "line 1: *** and ***",
		"data: aHVudGVyMg==":                  "data: ***",
		`patch "first \"line\"\nsecond line"`: `patch "***\n***"`,
		"yaml: unknown anchor 'x' referenced": "yaml: unknown anchor *** referenced",
		"one\n  two":                          "one two",
	} {
		if got := Message(message, secrets); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	got := Message("place"+strings.Repeat("é", 10_000)+"cause", nil)
	if len(got) > maxMessage+10 || !strings.HasPrefix(got, "place") || !strings.HasSuffix(got, "cause") {
		t.Errorf("a long message became %q", got)
	}
}
