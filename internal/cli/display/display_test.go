package display

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/pkg/report"
)

const hostile = "x\x1b]0;title\a\u009b2J\x7f\r\b\u202e\U000E0041\x9b"

func TestEverythingIsEscaped(t *testing.T) {
	object := report.Object{
		Kind: hostile, Name: hostile, Action: hostile, Health: hostile, Message: hostile, HealthMessage: hostile,
		Drift: []report.Drift{{Path: hostile, Editor: hostile}},
	}
	unified, err := Unified(report.Diff{Object: object, After: &unstructured.Unstructured{Object: map[string]any{"a": "b\n" + hostile}}})
	if err != nil {
		t.Fatal(err)
	}
	table := Table{Header: []string{"A"}}
	table.Add(Cell{Text: hostile})
	for name, write := range map[string]func(*Screen){
		"Objects": func(s *Screen) { s.Objects([]report.Object{object}, Style{Health: true}) },
		"Summary": func(s *Screen) { s.Summary(report.Result{Objects: []report.Object{object}}, Style{}) },
		"Diff":    func(s *Screen) { s.Diff(unified) },
		"Tables":  func(s *Screen) { s.Tables(table) },
		"JSON":    func(s *Screen) { s.Data(object) },
		"YAML":    func(s *Screen) { s.YAMLDocument(object) },
		"Error":   func(s *Screen) { s.Error(hostile) },
		"Warning": func(s *Screen) { s.Warning(hostile) },
		"Note":    func(s *Screen) { s.Note(hostile) },
		"Prompt":  func(s *Screen) { s.Prompt(hostile) },
		"Log":     func(s *Screen) { fmt.Fprint(s.Log(), hostile) },
	} {
		var out strings.Builder
		write(New(&out, &out))
		raw := strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && (r < ' ' || r > '~') })
		if raw || !strings.Contains(out.String(), "title") {
			t.Errorf("%s wrote %q", name, out.String())
		}
	}
}

func TestEscapeKeepsTextAndOneLine(t *testing.T) {
	if got, want := escape("Grüße 世界 a\\b\ncreated"), `Grüße 世界 a\b\ncreated`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEscapedJSONDecodesAlike(t *testing.T) {
	want := strings.ToValidUTF8(hostile, "") + "é😀"
	var out strings.Builder
	New(&out, &out).DataLine(want)
	var got string
	if err := json.Unmarshal([]byte(out.String()), &got); err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestColourDoesNotShiftColumns(t *testing.T) {
	table := Table{Header: []string{"A", "B"}}
	table.Add(Cell{Text: "long", Colour: Green}, Cell{Text: "x"})
	table.Add(Cell{Text: "é"}, Cell{})
	want := "\x1b[1mA\x1b[0m      \x1b[1mB\x1b[0m\n\x1b[32mlong\x1b[0m   x\né\n"
	if got := table.format(stream{coloured: true}); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("disk full") }

func TestLostOutputIsAnError(t *testing.T) {
	screen := New(fullDisk{}, &strings.Builder{})
	screen.Summary(report.Result{}, Style{})
	if err := screen.Err(); err == nil || !strings.Contains(err.Error(), "disk full") {
		t.Errorf("got %v", err)
	}
}
