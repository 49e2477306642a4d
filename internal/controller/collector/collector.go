// Package collector is a member's side of feedback. It watches the objects that a Delivery's
// feedback rules match, and says what the Delivery's status should report. It only reads: the
// objects as the Subscription's account, and the values to mask from the record.
//
// A Delivery without feedback rules costs no request, and neither does an object that stays the same.
package collector

import (
	"context"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/feedback"
	"github.com/tplsync/tplsync/internal/status"
	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

// Options says whose objects a Collector reads.
type Options struct {
	Member  string
	Host    synchronizer.Host
	Cluster *rest.Config
	Engine  *synchronizer.Synchronizer
	// Wake asks for a call of Collect. It must not block.
	Wake func()
}

// Collector finds the feedback of one Delivery. It is not safe for concurrent use.
type Collector struct {
	options Options
	// watchCtx bounds the watches, which outlive a call.
	watchCtx context.Context

	// watcher is nil while there is nothing to report. It was made for settings.
	watcher  *watcher
	settings settings
	// mask is nil until it has been read. It is that of the recorded order with the revision maskOf.
	mask   feedback.Mask
	maskOf string

	// reported is the last answer, and evaluated the objects that it is about.
	reported  []v1alpha1.Feedback
	evaluated []feedback.Object
	// generation is the Delivery's at the last answer.
	generation int64
	pacer      pacer
}

// settings are the fields of a Delivery that the watches depend on.
type settings struct {
	rules           []v1alpha1.FeedbackRule
	account         string
	targetNamespace string
}

// New returns a Collector whose watches last until ctx ends or Stop is called. It makes no request.
func New(ctx context.Context, options Options) *Collector {
	return &Collector{options: options, watchCtx: ctx}
}

// Stop ends the watches and waits for them.
func (c *Collector) Stop() {
	if c.watcher != nil {
		c.watcher.watches.Shutdown()
	}
	*c = Collector{options: c.options, watchCtx: c.watchCtx}
}

// Collect returns the feedback for a Delivery's status, and how soon to call it again, or 0.
// host is the synchronizer's status. After an error, the feedback is the same as before.
func (c *Collector) Collect(ctx context.Context, d *v1alpha1.Delivery, host report.Status) ([]v1alpha1.Feedback, time.Duration, error) {
	record, hasRecord := status.Source(host)
	if len(d.Spec.Feedback) == 0 || d.Spec.Remove != "" || !hasRecord {
		c.Stop()
		return nil, 0, nil
	}
	if err := c.ensureWatcher(d); err != nil {
		return d.Status.Feedback, 0, err
	}
	if c.generation != d.Generation {
		// The member acknowledges each spec, so new values add no write.
		c.generation = d.Generation
		c.pacer = pacer{}
	}
	if wait := c.pacer.wait(time.Now()); wait > 0 {
		return c.reported, wait, nil
	}
	err := c.update(ctx, record, host.Objects)
	return c.reported, 0, err
}

func (c *Collector) ensureWatcher(d *v1alpha1.Delivery) error {
	wanted := settings{rules: d.Spec.Feedback, account: d.Spec.ServiceAccountName, targetNamespace: d.Spec.TargetNamespace}
	if c.watcher != nil && reflect.DeepEqual(wanted, c.settings) {
		return nil
	}
	earlier := c.settings.rules
	c.Stop()
	var err error
	c.watcher, err = newWatcher(c.watchCtx, c.options, wanted)
	c.settings = wanted
	// The values stay until the objects are listed, so a restart writes nothing.
	c.reported = slices.DeleteFunc(slices.Clone(d.Status.Feedback), func(value v1alpha1.Feedback) bool {
		return earlier != nil && !reflect.DeepEqual(ruleNamed(earlier, value.Name), ruleNamed(wanted.rules, value.Name))
	})
	return err
}

// ruleNamed returns the zero value if there is no such rule.
func ruleNamed(rules []v1alpha1.FeedbackRule, name string) v1alpha1.FeedbackRule {
	for _, rule := range rules {
		if rule.Name == name {
			return rule
		}
	}
	return v1alpha1.FeedbackRule{}
}

// update evaluates the rules if an object has changed.
func (c *Collector) update(ctx context.Context, record report.Source, recorded []report.Object) error {
	// Until an order is stored, it is not known which values are secret.
	if record.Queued {
		return nil
	}
	if record.Err != nil {
		c.evaluated = nil
		c.publish(c.watcher.rules.Fail("nothing is read while the member cannot use its record"))
		return nil
	}
	if err := c.ensureMask(ctx, record.Revision); err != nil {
		return err
	}
	objects := ownObjects(recorded)
	c.watcher.ensureWatches(ctx, c.watcher.rules.Scopes(served(recorded)))
	isComplete := c.watcher.cache.fill(objects)
	// An expression over a map may give its items in another order each time.
	isUnchanged := c.evaluated != nil && slices.Equal(objects, c.evaluated)
	if !isComplete || isUnchanged {
		return nil
	}
	c.evaluated = objects
	c.publish(c.watcher.rules.Evaluate(objects, c.mask))
	return nil
}

func (c *Collector) publish(results []v1alpha1.Feedback) {
	c.pacer.evaluated(time.Now(), !slices.Equal(results, c.reported))
	c.reported = results
}

func (c *Collector) ensureMask(ctx context.Context, revision string) error {
	if c.mask != nil && c.maskOf == revision {
		return nil
	}
	mask, err := c.options.Engine.ObjectMasker(ctx, c.options.Host)
	if err != nil {
		return err
	}
	c.mask = mask
	c.maskOf = revision
	c.evaluated = nil
	return nil
}

// ownObjects returns the objects of the order, without its hooks. It never returns nil.
func ownObjects(recorded []report.Object) []feedback.Object {
	objects := []feedback.Object{}
	for _, object := range recorded {
		if !status.Wanted(object) || object.Hook != "" {
			continue
		}
		scope := feedback.Scope{Kind: schema.FromAPIVersionAndKind(object.APIVersion, object.Kind), Namespace: object.Namespace}
		objects = append(objects, feedback.Object{Ref: feedback.Ref{Scope: scope, Name: object.Name}, Shared: object.Action == report.Shared})
	}
	return objects
}

// served is ownObjects without the kinds that the member does not have.
func served(recorded []report.Object) []feedback.Object {
	return ownObjects(slices.DeleteFunc(slices.Clone(recorded), func(object report.Object) bool {
		return object.Reason == report.ReasonUnknownKind || object.Reason == report.ReasonUnservedVersion
	}))
}
