package synchronizer

import (
	"context"

	"github.com/tplsync/tplsync/internal/base/mask"
)

// Masker returns a function that hides the Order.Secrets of a host's orders in a text, as the
// synchronizer does in its own reports. Use it for what you read about the host's objects
// elsewhere, such as in Events. It reads only the records, and needs no Start.
func (s *Synchronizer) Masker(ctx context.Context, host Host) (func(text string) string, error) {
	m, err := s.loadMask(ctx, host)
	if err != nil {
		return nil, err
	}
	return m.Text, nil
}

// ObjectMasker is Masker for the content of a live object. The function returns a masked copy,
// in which the object's type, name and namespace stay as they are.
func (s *Synchronizer) ObjectMasker(ctx context.Context, host Host) (func(content map[string]any) map[string]any, error) {
	m, err := s.loadMask(ctx, host)
	if err != nil {
		return nil, err
	}
	return m.Object, nil
}

func (s *Synchronizer) loadMask(ctx context.Context, host Host) (mask.Mask, error) {
	owners, err := s.engine.Records.Owners(ctx, &host)
	if err != nil {
		return mask.Mask{}, asRunError(ctx, err)
	}
	var all []string
	for _, owner := range owners {
		loaded, _, err := s.engine.Records.Load(ctx, nil, owner)
		if err != nil {
			return mask.Mask{}, asRunError(ctx, err)
		}
		secrets, err := s.engine.Records.Secrets(ctx, nil, loaded)
		if err != nil {
			return mask.Mask{}, asRunError(ctx, err)
		}
		all = append(all, secrets...)
	}
	return mask.New(all), nil
}
