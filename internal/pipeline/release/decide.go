package release

// Action is what happens to a release.
type Action string

// The actions.
const (
	// Keep uses the stored objects, and renders nothing.
	Keep Action = "Keep"
	// Install renders revision 1 of a new release.
	Install Action = "Install"
	// RetryInstall renders revision 1 again, because it changed before it was installed.
	RetryInstall Action = "RetryInstall"
	// Upgrade renders the next revision.
	Upgrade Action = "Upgrade"
	// Rollback renders the next revision from an earlier chart and values.
	Rollback Action = "Rollback"
	// TakeOver renders the revision that follows the last one of Helm's release.
	TakeOver Action = "TakeOver"
)

// firstRevision is that of an install. Every later revision is an upgrade.
const firstRevision = 1

// facts is all that a decision depends on.
type facts struct {
	// stored is the zero value if the host has no release.
	stored header
	// installed is set once an order of the host has completed, hooks included.
	installed bool
	inputs    inputs
	// apisChanged is set if the cluster would now answer the chart differently.
	apisChanged bool
	// helmRelease is set if there is one to continue.
	helmRelease *HelmRelease
	// renderRequest is that of the options.
	renderRequest string
	// rollback is set if the inputs are those of an earlier revision.
	rollback bool
}

// isCurrent reports whether the stored release is what a new render would stand for.
func (f facts) isCurrent() bool {
	requested := f.renderRequest != "" && f.renderRequest != f.stored.RenderRequest
	return f.stored.Inputs == f.inputs && !f.apisChanged && !requested
}

// isOtherRelease reports whether the stored release has another name or namespace.
// Helm would install the wanted one as a new release.
func (f facts) isOtherRelease() bool {
	stored := f.stored.Inputs
	sameRelease := stored.Name == f.inputs.Name && stored.Namespace == f.inputs.Namespace
	return f.stored.exists() && !sameRelease
}

// mayTakeOver reports whether a release of Helm's would be continued. An install
// that has not completed gives way to one, since it fails on Helm's objects until adopt is set.
func (f facts) mayTakeOver() bool {
	if f.isOtherRelease() {
		return true
	}
	return !f.installed && !f.stored.isUpgrade()
}

// decide returns the action, and the header of the revision that results from it.
func decide(f facts) (Action, header) {
	action, revision := nextRevision(f)
	if action == Keep {
		return Keep, f.stored
	}
	return action, header{Revision: revision, Renders: f.stored.Renders + 1, Inputs: f.inputs, RenderRequest: f.renderRequest, Rollback: action == Rollback}
}

func nextRevision(f facts) (Action, int) {
	switch {
	case f.helmRelease != nil:
		return TakeOver, f.helmRelease.Revision + 1
	case !f.stored.exists() && f.installed:
		// A version of tplsync that stored no releases has installed the chart.
		return Upgrade, firstRevision + 1
	case !f.stored.exists(), f.isOtherRelease():
		return Install, firstRevision
	case f.isCurrent():
		return Keep, f.stored.Revision
	case !f.installed && !f.stored.isUpgrade():
		return RetryInstall, firstRevision
	case f.rollback:
		return Rollback, f.stored.Revision + 1
	default:
		return Upgrade, f.stored.Revision + 1
	}
}
