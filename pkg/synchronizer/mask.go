package synchronizer

import (
	"context"

	"github.com/tplsync/tplsync/internal/base/mask"
)

// Masker returns a function that hides the Order.Secrets of a host's orders in a text, as the
// synchronizer does in its own reports. Use it for what you read about the host's objects
// elsewhere, such as in Events. It reads only the records, and needs no Start.
func (s *Synchronizer) Masker(ctx context.Context, host Host) (func(text string) string, error) {
	owners, err := s.engine.Records.Owners(ctx, &host)
	if err != nil {
		return nil, asRunError(ctx, err)
	}
	var all []string
	for _, owner := range owners {
		loaded, _, err := s.engine.Records.Load(ctx, nil, owner)
		if err != nil {
			return nil, asRunError(ctx, err)
		}
		secrets, err := s.engine.Records.Secrets(ctx, nil, loaded)
		if err != nil {
			return nil, asRunError(ctx, err)
		}
		all = append(all, secrets...)
	}
	return mask.New(all).Text, nil
}
