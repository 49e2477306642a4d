package why

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/pipeline/release"
	"github.com/tplsync/tplsync/internal/render/origin"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

// askCommandLine adds what the record of a host of the command line says.
func (f Finder) askCommandLine(ctx context.Context, live client.Object, answer *Answer) {
	last, err := f.lastOrder(ctx, *answer.Manager)
	if err == nil {
		err = addFile(last, live, answer)
	}
	switch {
	case err != nil:
		answer.notef("the file is not known, because the host's record cannot be read: %v", err)
	case answer.File == "":
		answer.notef("the host's record names no file for it")
	}
}

// askMember adds what a member's own record says, and then what the hub knows.
func (f Finder) askMember(ctx context.Context, live client.Object, answer *Answer) {
	last, err := f.lastOrder(ctx, *answer.Manager)
	if err == nil {
		answer.Revision = fleet.SourceRevision(last.Revision)
		err = addFile(last, live, answer)
	}
	if err != nil {
		answer.notef("the member's record, which has the revision that this cluster has received, cannot be read: %v", err)
	}
	if f.Hub != nil {
		askSubscription(ctx, f.Hub, live, answer)
	}
}

func (f Finder) lastOrder(ctx context.Context, host Host) (synchronizer.LastOrder, error) {
	records, err := f.Records(host)
	if err != nil {
		return synchronizer.LastOrder{}, err
	}
	last, err := records.LastOrder(ctx, host.NamespacedName(), "")
	if err == nil && !last.Recorded {
		err = errors.New("it was not found")
	}
	return last, err
}

// addFile takes the file from a chart's release, or else from the order itself.
func addFile(last synchronizer.LastOrder, live client.Object, answer *Answer) error {
	if len(last.Attachment) == 0 {
		answer.File = fileOf(last.Origins, live)
		return nil
	}
	revision, origins, err := release.OriginsOf(last.Attachment)
	answer.Release = revision
	answer.File = fileOf(origins, live)
	return err
}

// fileOf also finds a hook whose name was generated.
func fileOf(origins origin.Files, live client.Object) string {
	key := keyOf(live)
	if file := origins.Find(key); file != "" || live.GetGenerateName() == "" {
		return file
	}
	key.Name = live.GetGenerateName()
	return origins.Find(key)
}
