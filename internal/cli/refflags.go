package cli

import (
	"github.com/tplsync/tplsync/internal/cli/control"
)

// revisionFlag is a flag that takes a revision or a short commit ID.
type revisionFlag struct{ ref control.RevisionRef }

func (r *revisionFlag) String() string { return string(r.ref) }
func (r *revisionFlag) Type() string   { return "REVISION" }

func (r *revisionFlag) Set(value string) (err error) {
	r.ref, err = control.ParseRevisionRef(value)
	return err
}

// entryFlag is a flag that takes the number or the revision of a history entry.
type entryFlag struct {
	text string
	ref  control.EntryRef
}

func (e *entryFlag) String() string { return e.text }
func (e *entryFlag) Type() string   { return "N|REVISION" }

func (e *entryFlag) Set(value string) (err error) {
	e.text = value
	e.ref, err = control.ParseEntryRef(value)
	return err
}
