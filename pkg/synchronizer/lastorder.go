package synchronizer

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/internal/engine/record"
	"github.com/tplsync/tplsync/internal/engine/template"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/report"
)

// LastOrder is what a record says of the last order for one source of a host.
type LastOrder struct {
	// Recorded is set if there is a record.
	Recorded bool
	// Installed is as in report.Source.
	Installed bool
	// Revision, Attachment and Origins are the order's. A purge removes them.
	Revision   string
	Attachment []byte
	Origins    map[string]string

	templates []*template.Template
}

// Templates returns new copies of the order's templates, or nil with Options.OmitTemplates.
// An order of them is the same order: it writes no object that is in place, and is no new change.
func (o LastOrder) Templates() []client.Object {
	var objects []client.Object
	for _, t := range o.templates {
		objects = append(objects, t.Object(t.Namespace))
	}
	return objects
}

// LastOrder reads the last recorded order for one source of a host. It reads
// only the record, and needs no Start. A damaged record gives a lasting *report.RunError.
func (s *Synchronizer) LastOrder(ctx context.Context, host Host, source string) (LastOrder, error) {
	for {
		last, err := s.readLastOrder(ctx, mark.NewOwner(s.options.ID, host, source))
		if _, unreadable := errors.AsType[*record.UnreadableError](err); unreadable {
			return last, &report.RunError{Err: err, Lasting: true}
		}
		if !errors.Is(err, record.ErrChanged) {
			return last, asRunError(ctx, err)
		}
	}
}

func (s *Synchronizer) readLastOrder(ctx context.Context, owner mark.Owner) (LastOrder, error) {
	loaded, templates, err := s.engine.Records.Load(ctx, nil, owner)
	if err != nil {
		return LastOrder{}, err
	}
	attachment, err := s.engine.Records.Attachment(ctx, loaded)
	if err != nil {
		return LastOrder{}, err
	}
	origins, err := s.engine.Records.Origins(loaded)
	if err != nil {
		return LastOrder{}, err
	}
	return LastOrder{
		Recorded:   loaded.Exists(),
		Installed:  loaded.Installed(),
		Revision:   loaded.Spec().Revision,
		Attachment: attachment,
		Origins:    origins,
		templates:  templates,
	}, nil
}
