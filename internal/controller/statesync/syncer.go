// Package statesync is a member's side of keeping state. It saves each change to the
// member's namespace on the hub, restores from there, and holds or resumes objects as
// the Delivery's role says. On the member it acts as the Subscription's account.
//
// An object with state is either delivered, or created by a controller on the member.
//
// No error or message quotes an object, because that would show its state.
package statesync

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/fleet/state"
	"github.com/tplsync/tplsync/internal/fleet/statestore"
	"github.com/tplsync/tplsync/pkg/report"
)

const (
	objectsAtOnce = 8
	stepTimeout   = time.Minute
)

// Options says whose state a Syncer keeps.
type Options struct {
	Member  string
	Host    types.NamespacedName
	Hub     client.Client
	Cluster *rest.Config
	// Wake asks for a call of Sync. It must not block.
	Wake func()
}

// Syncer keeps the state of one Delivery's objects. It is not safe for concurrent use.
type Syncer struct {
	options Options
	// watchCtx bounds the watches, which outlive a call.
	watchCtx context.Context
	// watcher is nil until there is state to keep.
	watcher *watcher
	saved   *savedState
	// last is the assignment of the previous call.
	last v1alpha1.DeliveryState
	// lastGeneration is the Delivery's at the previous call.
	lastGeneration int64
}

// New returns a Syncer whose watches last until ctx ends or Stop is called. It makes no request.
func New(ctx context.Context, options Options) *Syncer {
	store := statestore.New(options.Hub, fleet.Namespace(options.Member), options.Host)
	return &Syncer{options: options, watchCtx: ctx, saved: &savedState{store: store}}
}

// InvalidateCache makes the next call read the saved state from the hub again.
func (s *Syncer) InvalidateCache() { s.saved.invalidate() }

// Stop ends the watches and waits for them.
func (s *Syncer) Stop() {
	if s.watcher != nil {
		s.watcher.stop()
		s.watcher = nil
	}
}

// Sync does what the Delivery's role asks. host is the synchronizer's status for the Delivery.
func (s *Syncer) Sync(ctx context.Context, d *v1alpha1.Delivery, host report.Status) Result {
	return s.step(ctx, d, host, s.carryOutRole)
}

// Save is Sync for a Delivery whose order has not been accepted. It writes nothing on the member.
func (s *Syncer) Save(ctx context.Context, d *v1alpha1.Delivery, host report.Status) Result {
	return s.step(ctx, d, host, func(ctx context.Context, seen snapshot, writer *objectWriter, found *findings) {
		writer.each(ctx, seen.live, (*objectWriter).save, found)
	})
}

// task is what a step does with the live objects.
type task func(context.Context, snapshot, *objectWriter, *findings)

// step observes the objects, saves those that have gone, and does a task with the others.
func (s *Syncer) step(ctx context.Context, d *v1alpha1.Delivery, host report.Status, do task) Result {
	if d.Spec.State == nil {
		return Result{MayPurge: true}
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	var found findings
	seen, err := s.observe(ctx, d, host, &found)
	if err != nil {
		return failed(err)
	}
	writer := s.newWriter(d)
	writer.purge = seen.purgeStage()
	// Deleted objects are saved first, because a replacement is restored from their last state.
	if s.saveDeleted(ctx, seen, writer, &found) {
		found.add(s.dropTaken(ctx, seen, writer))
		do(ctx, seen, writer, &found)
		found.add(seen.watchErr)
	}
	return found.result()
}

// saveDeleted reports whether no save has to be tried again.
func (s *Syncer) saveDeleted(ctx context.Context, seen snapshot, writer *objectWriter, found *findings) bool {
	earlier := len(found.errs)
	for _, object := range seen.deleted {
		err := writer.saveDeleted(ctx, &object)
		found.addObject(object, err)
		if isFinal(err) {
			s.watcher.cache.forget(object)
		}
	}
	return len(found.errs) == earlier
}

// dropTaken keeps the saved objects that are another host's now from being made again.
// Two controllers would then run the same resources.
func (s *Syncer) dropTaken(ctx context.Context, seen snapshot, writer *objectWriter) error {
	for _, entry := range s.saved.withManifests() {
		if !writer.isActive() || !seen.taken[entry.UID] {
			continue
		}
		if err := s.saved.put(ctx, entry.WithoutObject(), writer.epoch); err != nil {
			return err
		}
	}
	s.watcher.cache.forgetTaken(seen.taken)
	return nil
}

// carryOutRole acts on each live object, and checks that none was missed.
func (s *Syncer) carryOutRole(ctx context.Context, seen snapshot, writer *objectWriter, found *findings) {
	allExist := s.recreateMissing(ctx, seen, writer, found)
	prepared := writer.each(ctx, seen.live, (*objectWriter).prepare, found)
	writer.createdReady = allExist && len(prepared) == len(seen.live)
	reconciled := writer.each(ctx, prepared, (*objectWriter).reconcile, found)

	for _, wait := range checkCompleteness(seen, s.saved.objectsWithState()) {
		found.add(wait)
	}
	// A watch can lag, so ask the server before a step that cannot be undone.
	isDone := func() bool { return !found.blocksPurge && seen.watchErr == nil }
	if seen.precedesIrreversibleStep() && isDone() {
		found.add(s.watcher.verify(ctx, seen))
	}
	if seen.role == v1alpha1.RoleHold && isDone() {
		s.saveSecretsAgain(ctx, reconciled, writer, found)
	}
	if len(found.failures) == 0 {
		found.add(writer.dropManifests(ctx, seen, isDone()))
	}
}

// saveSecretsAgain reads the Secrets from the server, because their watch can lag too.
func (s *Syncer) saveSecretsAgain(ctx context.Context, objects []stateObject, writer *objectWriter, found *findings) {
	s.watcher.secrets.drop(func(client.ObjectKey) bool { return true })
	writer.each(ctx, objects, (*objectWriter).save, found)
}

func (s *Syncer) newWriter(d *v1alpha1.Delivery) *objectWriter {
	return &objectWriter{
		cluster: s.watcher.cluster,
		saved:   s.saved,
		owners:  s.watcher.owners,
		secrets: s.watcher.secrets,
		self:    s.watcher.cache.owner,
		role:    d.Spec.State.Role,
		epoch:   d.Spec.State.Epoch,
	}
}

// connect gives the Syncer a watcher that acts as the Delivery's account, and returns the rules.
func (s *Syncer) connect(d *v1alpha1.Delivery) (state.Rules, error) {
	rules, err := state.Parse(d.Spec.State.Rules, d.Spec.TargetNamespace)
	if err != nil {
		return nil, err
	}
	if s.watcher == nil || s.watcher.account != d.Spec.ServiceAccountName {
		s.Stop()
		s.watcher, err = newWatcher(s.watchCtx, s.options, d.Spec.ServiceAccountName)
	}
	return rules, err
}

// observe brings the cached objects and the saved state up to date, and returns a snapshot.
// It adds what it could not observe to found.
func (s *Syncer) observe(ctx context.Context, d *v1alpha1.Delivery, host report.Status, found *findings) (snapshot, error) {
	rules, err := s.connect(d)
	if err != nil {
		return snapshot{}, err
	}
	assignment := *d.Spec.State
	seen := snapshot{role: assignment.Role, removal: d.Spec.Remove, rules: rules, host: host}
	for _, err := range s.watcher.ensureWatches(ctx, seen, d.Spec.TargetNamespace) {
		// A kind that is not served has no objects, and a later wave may still bring it.
		hasNoObjects := errors.Is(err, errUnserved) || errors.Is(err, errClusterScoped)
		if hasNoObjects && (seen.removal != "" || seen.role == v1alpha1.RoleRestore) {
			found.again = unservedRetry
		} else {
			found.add(err)
		}
	}
	s.watcher.cache.fill(&seen)

	// An object must be restored from what the hub has now, not from an earlier read.
	if slices.ContainsFunc(seen.live, stateObject.isUnrestored) {
		s.saved.invalidate()
	}
	if err := s.loadSaved(ctx, assignment); err != nil {
		return snapshot{}, err
	}
	// Nothing watches the owners, so they are read again before a new role, and while they are being deleted.
	if s.lastGeneration != d.Generation || seen.removal != "" {
		s.watcher.owners.retain(nil)
	}
	s.lastGeneration = d.Generation
	s.chooseCreated(ctx, &seen, found)
	return seen, nil
}

func (s *Syncer) loadSaved(ctx context.Context, assignment v1alpha1.DeliveryState) error {
	if s.last.Epoch != assignment.Epoch || s.last.Role != assignment.Role {
		s.saved.invalidate()
	}
	s.last = assignment
	if err := s.saved.refresh(ctx); err != nil {
		return err
	}
	// A missing entry would be taken for an object that has no state.
	if arrived := s.saved.store.Len(); arrived < int(assignment.Entries) {
		s.saved.invalidate()
		return fmt.Errorf("only %d of the %d saved states have arrived", arrived, assignment.Entries)
	}
	return nil
}
