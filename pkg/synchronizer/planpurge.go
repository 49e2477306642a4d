package synchronizer

import (
	"context"
	"errors"

	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/report"
)

// PlanPurge says what Purge would do if every hook succeeded and every deletion ended. It
// writes nothing, and needs no Start. It sends no deletion, not even as a dry run, so it
// does not tell whether one would be refused. Its error is as Submit's.
func (s *Synchronizer) PlanPurge(ctx context.Context, host Host, options PurgeOptions) (report.Plan, error) {
	plan := report.Plan{Result: report.Result{Host: host}}
	if err := checkHost(host); err != nil {
		return plan, err
	}
	request, err := purgeRequest(options)
	if err != nil {
		return plan, err
	}
	owners, err := s.ownersToPurge(ctx, host, options.Sources)
	if err != nil {
		return plan, asRunError(ctx, err)
	}
	var errs []error
	for _, owner := range owners {
		part, err := s.engine.Preview(ctx, owner, request)
		plan.Objects = append(plan.Objects, part.Objects...)
		plan.Diffs = append(plan.Diffs, part.Diffs...)
		plan.Warnings = append(plan.Warnings, part.Warnings...)
		errs = append(errs, err)
	}
	return plan, errors.Join(append(errs, objectErrors(plan.Objects)...)...)
}

// ownersToPurge returns the owners of the named sources, or else of all that have a record.
// A host without a record is searched as the source "", as in a purge.
func (s *Synchronizer) ownersToPurge(ctx context.Context, host Host, sources []string) ([]mark.Owner, error) {
	if len(sources) == 0 {
		recorded, err := s.engine.Records.Owners(ctx, &host)
		if err != nil || len(recorded) > 0 {
			return recorded, err
		}
		sources = []string{""}
	}
	owners := make([]mark.Owner, len(sources))
	for i, source := range sources {
		owners[i] = mark.NewOwner(s.options.ID, host, source)
	}
	return owners, nil
}
