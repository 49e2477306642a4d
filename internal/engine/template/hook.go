package template

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/extension"
	"github.com/tplsync/tplsync/pkg/report"
)

// MaxHooks is the most hooks that an order may have.
const MaxHooks = 1000

// Phase is the point in a change at which a hook runs. The values are stored in records.
type Phase string

// The phases.
const (
	PreApply Phase = "pre-apply"
	// WithApply runs with the ordinary objects, in the wave that the hook's weight names.
	WithApply Phase = "apply"
	PostApply Phase = "post-apply"
	Test      Phase = "test"
	OnFailure Phase = "on-failure"
	PrePurge  Phase = "pre-purge"
	PostPurge Phase = "post-purge"
)

// Operation is what a change does to its host. The values are stored in records.
type Operation string

// The operations.
const (
	Install  Operation = "Install"
	Upgrade  Operation = "Upgrade"
	Rollback Operation = "Rollback"
	Purge    Operation = "Purge"
	// Vacate is a change that runs no hook, and deletes no data.
	Vacate Operation = "Vacate"
	// NoOperation is a change that runs no hook.
	NoOperation Operation = "None"
)

// Event is an occasion for a hook to run.
type Event struct {
	Phase     Phase
	Operation Operation
}

// DeletePolicy says when a hook's object is deleted.
type DeletePolicy struct {
	BeforeCreation, OnSuccess, OnFailure bool
}

// Hook is the directives of a template that runs once for each change, instead of being kept in place.
type Hook struct {
	// Events is empty for a hook that never runs.
	Events []Event
	Weight int32
	Delete DeletePolicy
	// Generated is set if the template's name is a prefix, from metadata.generateName.
	Generated bool
	// FromHelm is set if Helm's annotation has made the template a hook.
	FromHelm bool
	// Refusal says what is wrong with tplsync's own hook annotations.
	Refusal string
}

// RunsAt reports whether the hook runs in a phase of an operation.
func (h *Hook) RunsAt(phase Phase, operation Operation) bool {
	return slices.Contains(h.Events, Event{Phase: phase, Operation: operation})
}

const (
	helmHook         = mark.HelmHook
	helmWeight       = "helm.sh/hook-weight"
	helmDeletePolicy = "helm.sh/hook-delete-policy"
	helmLogPolicy    = "helm.sh/hook-output-log-policy"
)

// The events that each value of a hook annotation stands for.
var (
	ownEvents = map[string][]Event{
		string(PreApply):  inEveryChange(PreApply),
		string(PostApply): inEveryChange(PostApply),
		string(OnFailure): inEveryChange(OnFailure),
		string(PrePurge):  only(PrePurge, Purge),
		string(PostPurge): only(PostPurge, Purge),
	}
	helmEvents = map[string][]Event{
		"pre-install":   only(PreApply, Install),
		"post-install":  only(PostApply, Install),
		"pre-upgrade":   only(PreApply, Upgrade),
		"post-upgrade":  only(PostApply, Upgrade),
		"pre-rollback":  only(PreApply, Rollback),
		"post-rollback": only(PostApply, Rollback),
		"pre-delete":    only(PrePurge, Purge),
		"post-delete":   only(PostPurge, Purge),
		"test":          inEveryChange(Test),
		"test-success":  inEveryChange(Test),
	}
	argoEvents = map[string][]Event{
		"presync":    inEveryChange(PreApply),
		"sync":       inEveryChange(WithApply),
		"postsync":   inEveryChange(PostApply),
		"syncfail":   inEveryChange(OnFailure),
		"predelete":  only(PrePurge, Purge),
		"postdelete": only(PostPurge, Purge),
	}
)

func only(phase Phase, operation Operation) []Event {
	return []Event{{Phase: phase, Operation: operation}}
}

func inEveryChange(phase Phase) []Event {
	return slices.Concat(only(phase, Install), only(phase, Upgrade), only(phase, Rollback))
}

// readHook returns nil for an ordinary object. tplsync's annotation comes before Helm's, and Helm's before Argo CD's.
func readHook(annotations map[string]string) (hook *Hook, warnings []string) {
	if !mark.IsHook(annotations) {
		return nil, nil
	}
	hook = &Hook{}
	var unknown []string
	switch {
	case has(annotations, extension.AnnotationHook):
		hook.Events, unknown = eventsOf(annotations[extension.AnnotationHook], ownEvents)
		hook.Weight = firstNumber(annotations, extension.AnnotationHookWeight, helmWeight, extension.AnnotationWave, argoWave)
		if len(unknown) > 0 {
			hook.Refusal = fmt.Sprintf("annotation %s: %q is none of pre-apply, post-apply, on-failure, pre-purge, post-purge",
				extension.AnnotationHook, unknown[0])
		}
	case has(annotations, helmHook):
		hook.FromHelm = true
		hook.Events, unknown = eventsOf(annotations[helmHook], helmEvents)
		hook.Weight = firstNumber(annotations, extension.AnnotationHookWeight, helmWeight)
	default:
		hook.Events, unknown = eventsOf(annotations[argoHook], argoEvents)
		hook.Weight = firstNumber(annotations, extension.AnnotationHookWeight, extension.AnnotationWave, argoWave, helmWeight)
	}
	if len(unknown) > 0 {
		hook.Events = nil // Helm skips such a hook too.
		warnings = append(warnings, fmt.Sprintf("%q is no hook event", unknown[0]))
	}
	if weight, ok := annotations[extension.AnnotationHookWeight]; ok && !isNumber(weight) {
		hook.Refusal = fmt.Sprintf("annotation %s: %q is not an integer", extension.AnnotationHookWeight, weight)
	}
	return hook, append(warnings, hook.readDeletePolicy(annotations)...)
}

// IsHelmHook reports whether Helm's annotation makes an object a hook, and tplsync's does not.
func IsHelmHook(annotations map[string]string) bool {
	return has(annotations, helmHook) && !has(annotations, extension.AnnotationHook)
}

func eventsOf(list string, known map[string][]Event) (events []Event, unknown []string) {
	for _, value := range valuesOf(list) {
		if known[value] == nil {
			unknown = append(unknown, value)
		}
		events = append(events, known[value]...)
	}
	return events, unknown
}

// readDeletePolicy reads the first of the three annotations that the template has.
func (h *Hook) readDeletePolicy(annotations map[string]string) (warnings []string) {
	names := []string{extension.AnnotationHookDeletePolicy, argoDeletePolicy, helmDeletePolicy}
	if h.FromHelm {
		names = []string{extension.AnnotationHookDeletePolicy, helmDeletePolicy}
	}
	i := slices.IndexFunc(names, func(name string) bool { return has(annotations, name) })
	if i < 0 {
		h.Delete.BeforeCreation = true
		return nil
	}
	for _, value := range valuesOf(annotations[names[i]]) {
		// Argo CD's values are Helm's without the dashes.
		switch strings.ReplaceAll(value, "-", "") {
		case "beforehookcreation":
			h.Delete.BeforeCreation = true
		case "hooksucceeded":
			h.Delete.OnSuccess = true
		case "hookfailed":
			h.Delete.OnFailure = true
		default:
			problem := fmt.Sprintf("annotation %s: %q is no delete policy", names[i], value)
			warnings = append(warnings, problem)
			if names[i] == extension.AnnotationHookDeletePolicy {
				h.Refusal = problem + "; use before-hook-creation, hook-succeeded or hook-failed"
			}
		}
	}
	return warnings
}

func has(annotations map[string]string, name string) bool {
	_, found := annotations[name]
	return found
}

// valuesOf splits a list at its commas. As in Helm, letter case and spaces do not matter.
func valuesOf(list string) []string {
	values := strings.Split(list, ",")
	for i, value := range values {
		values[i] = strings.ToLower(strings.TrimSpace(value))
	}
	return values
}

func isNumber(text string) bool {
	_, err := strconv.ParseInt(text, 10, 32)
	return err == nil
}

// firstNumber returns the first of the annotations that is an integer, or 0.
func firstNumber(annotations map[string]string, names ...string) int32 {
	for _, name := range names {
		if number, err := strconv.ParseInt(annotations[name], 10, 32); err == nil {
			return int32(number)
		}
	}
	return 0
}

// CheckHooks refuses an order, with a *report.OrderError, if one of tplsync's hook annotations is
// misspelt. Failing only that template would let the other objects go ahead without their hook.
func CheckHooks(templates []*Template) error {
	hooks := 0
	for i, t := range templates {
		if t.Hook == nil {
			continue
		}
		if t.Hook.Refusal != "" {
			message := fmt.Sprintf("%s %s: %s", t.GroupVersionKind().Kind, t.Name, t.Hook.Refusal)
			return &report.OrderError{Templates: []int{i}, Message: message}
		}
		hooks++
	}
	if hooks > MaxHooks {
		return &report.OrderError{Message: fmt.Sprintf("it has %d hooks, and the limit is %d", hooks, MaxHooks)}
	}
	return nil
}

// SplitHooks divides templates into ordinary ones and hooks.
func SplitHooks(templates []*Template) (ordinary, hooks []*Template) {
	ordinary = make([]*Template, 0, len(templates))
	for _, t := range templates {
		if t.Hook == nil {
			ordinary = append(ordinary, t)
		} else {
			hooks = append(hooks, t)
		}
	}
	return ordinary, hooks
}

// PurgeHooks returns the templates that a purge needs.
func PurgeHooks(templates []*Template) []*Template {
	var hooks []*Template
	for _, t := range templates {
		if t.Hook != nil && (t.Hook.RunsAt(PrePurge, Purge) || t.Hook.RunsAt(PostPurge, Purge)) {
			hooks = append(hooks, t)
		}
	}
	return hooks
}

// AsLegacy returns the templates as the releases without hooks read them:
// all are ordinary, and only the keep marks of other tools count.
func AsLegacy(templates []*Template) []*Template {
	legacy := make([]*Template, len(templates))
	for i, t := range templates {
		legacy[i] = new(*t)
		legacy[i].Directives = cmp.Or(t.legacy, t.Directives)
	}
	return legacy
}
