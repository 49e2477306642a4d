package placement

import (
	"cmp"
	"context"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/controller/placement/plan"
	"github.com/tplsync/tplsync/internal/fleet/state"
	"github.com/tplsync/tplsync/internal/pipeline"
	"github.com/tplsync/tplsync/internal/status"
)

// migrationTimeout bounds the requests and the renders of one migrator.decide.
const migrationTimeout = 5 * requestTimeout

// migrator takes the steps of a Subscription with state.
type migrator struct {
	hub              hubClient
	managerNamespace string
	// state is nil until it is loaded, and again after any failure.
	state *hubState
}

// decide advances the migration as far as it can go, and returns the plan that follows. Before
// it returns, it stores the migration and copies the state that the plan's Deliveries rely on.
func (mg *migrator) decide(ctx context.Context, s *plan.Snapshot, prep *preparer) (plan.Plan, error) {
	ctx, cancel := context.WithTimeout(ctx, migrationTimeout)
	defer cancel()
	decided, err := mg.step(ctx, s, prep)
	if err != nil {
		mg.state = nil
		return plan.Plan{}, failure.Stalledf(v1alpha1.ReasonStateFailed, "%w", err)
	}
	return decided, nil
}

func (mg *migrator) step(ctx context.Context, s *plan.Snapshot, prep *preparer) (plan.Plan, error) {
	if mg.state == nil {
		loaded, err := loadHubState(ctx, mg.hub, mg.managerNamespace, plan.InitialMigration(s))
		if err != nil {
			return plan.Plan{}, err
		}
		mg.state = loaded
	}
	if err := mg.state.copyFromActive(ctx, s, fromCache); err != nil {
		return plan.Plan{}, err
	}
	if s.Frozen.IsZero() {
		mg.prepareTarget(ctx, s, prep)
		if err := mg.advance(ctx, s); err != nil {
			return plan.Plan{}, err
		}
	}
	mg.preparePayloads(ctx, s, prep)
	decided := plan.AssignRoles(s, mg.state.stored())
	return decided, mg.copyState(ctx, s, decided)
}

// prepareTarget renders for the member to which a new migration would go.
func (mg *migrator) prepareTarget(ctx context.Context, s *plan.Snapshot, prep *preparer) {
	target := plan.ProposedTarget(s, mg.state.migration)
	if target == nil {
		return
	}
	prep.prepareIfGateOpen(ctx, target)
	if target.Payload == nil {
		return
	}
	checked := target.Payload
	if checked.IsChart && mg.state.migration.Active != "" {
		// The target would render the chart only after the workload has been paused, so the hub tries it first.
		trial, err := prep.renderedPayload(ctx, target)
		if err != nil {
			target.Problem = status.For(err)
			return
		}
		checked = trial
	}
	rules, err := state.Parse(s.Subscription.Spec.State, pipeline.TargetNamespace(s.Subscription))
	if err != nil {
		target.Problem = status.Stalled(v1alpha1.ReasonInvalidSpec, err.Error())
		return
	}
	unmatched := cmp.Or(checked.UnmatchedRule, mg.state.unmatchedRule(rules, checked.RulesForCreated))
	target.Problem = plan.CheckTarget(mg.state.migration, unmatched)
}

// advance stores each step of the migration until it has to wait.
func (mg *migrator) advance(ctx context.Context, s *plan.Snapshot) error {
	for {
		current := mg.state.migration
		next := plan.NextMigration(s, mg.state.stored())
		if next == current {
			return nil
		}
		// The target is restored from this copy, and the cache may lack the active member's last write.
		if next.Step == v1alpha1.StepRestoring && current.Step != next.Step {
			if err := mg.state.copyFromActive(ctx, s, fromServer); err != nil {
				return err
			}
		}
		if err := mg.state.setMigration(ctx, next); err != nil {
			return err
		}
	}
}

func (mg *migrator) preparePayloads(ctx context.Context, s *plan.Snapshot, prep *preparer) {
	for _, m := range s.Members {
		switch plan.NeedsPayload(s, mg.state.migration, m) {
		case plan.NotNeeded:
		case plan.NeededIfGateOpen:
			prep.prepareIfGateOpen(ctx, m)
		case plan.NeededNow:
			prep.preparePayload(ctx, m)
		}
	}
}

func (mg *migrator) copyState(ctx context.Context, s *plan.Snapshot, decided plan.Plan) error {
	for _, c := range decided.Changes {
		var err error
		switch c.StateCopy {
		case plan.NoCopy:
		case plan.CopyToMember:
			err = mg.state.copyToMember(ctx, c.Member, c.State.Role)
		case plan.CopyFromMember:
			err = mg.state.copyFromActive(ctx, s, fromServer)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// activeMember returns the member that runs the workload, or "" if that is not known.
func (mg *migrator) activeMember() string {
	if mg.state == nil {
		return ""
	}
	return mg.state.migration.Active
}

// deleteMigration is the last step for a deleted Subscription. Its saved state stays.
func (mg *migrator) deleteMigration(ctx context.Context) error {
	if mg.state == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := mg.state.store.DeleteMigration(ctx)
	mg.state = nil
	return err
}

// status returns the Subscription's status.state. That stays as it is while nothing is loaded.
func (mg *migrator) status(sub *v1alpha1.Subscription) *v1alpha1.StateStatus {
	if mg.state == nil {
		return sub.Status.State
	}
	return mg.state.status()
}
