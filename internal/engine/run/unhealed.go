package run

import (
	"context"
	"slices"

	"github.com/tplsync/tplsync/internal/engine/template"
	"github.com/tplsync/tplsync/pkg/report"
)

// An object whose new template waits for a hook cannot be healed, because the record
// no longer has the template that was applied. The functions in this file report its drift.

// readUnseen reads the objects that are about to get a hook's block, and that no watch or list has shown.
func (a *applier) readUnseen(ctx context.Context, block outcome) {
	if !block.waitsFor(report.ReasonHook) {
		return
	}
	unseen := slices.DeleteFunc(slices.Clone(a.list.wanted), func(it *item) bool {
		isKnown := it.Object != nil || it.Fresh
		return isKnown || !it.isOpen() || !it.served() || !it.templateChanged() || !it.shouldExist()
	})
	a.steps.workers.each(ctx, unseen, func(ctx context.Context, it *item) {
		_ = a.steps.writer.read(ctx, it) // If it fails, the object is only reported as waiting.
	})
}

// blocked returns the outcome of a changed template that has to wait.
func (it *item) blocked(block outcome) outcome {
	if !block.waitsFor(report.ReasonHook) {
		return block
	}
	block.drift = it.unhealedDrift()
	switch {
	case block.drift == nil:
	case it.Object == nil:
		block.message = "it is missing, and " + block.message
	default:
		block.message = "it has drifted, and " + block.message
	}
	return block
}

// unhealedDrift says whether an object is known to be missing, or to differ from what was last applied.
func (it *item) unhealedDrift() []report.Drift {
	switch {
	case !it.shouldExist():
		return nil
	case it.Object == nil && it.Fresh:
		return wholeObjectRemoved()
	case it.Object == nil || it.mayBeEdited():
		return nil
	case it.Object.UID != it.entry.UID || it.Object.Fingerprint.Core != it.entry.Fingerprint.Core:
		return []report.Drift{{Change: report.Changed}}
	default:
		return nil
	}
}

// shouldExist reports whether the owner has applied an object that is meant to stay.
func (it *item) shouldExist() bool {
	entry := &it.entry
	return entry.UID != "" && !entry.NeverApplied() && !entry.Claimed && !entry.RunsOnce && !entry.Orphan
}

// mayBeEdited reports whether an object is create-only, so that an edit is no drift.
func (it *item) mayBeEdited() bool {
	if it.isWanted() {
		return it.template.Mode == template.CreateOnly
	}
	return it.live != nil && isCreateOnly(it.live)
}
