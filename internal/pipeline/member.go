package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/compress"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/pipeline/release"
	"github.com/tplsync/tplsync/internal/pipeline/stages"
	"github.com/tplsync/tplsync/internal/render"
	"github.com/tplsync/tplsync/internal/render/variables"
)

// This file has the variables of a fleet's members. A revision is the same for all members until For
// is called. Until then, expressions with member variables stay as they are, as in the history.

// maxPackedChart is Helm's limit for the content of a chart's archive.
const maxPackedChart = 100 << 20

// For returns the revision with a member's variables. Render and Patch then substitute those.
func (r Revision) For(member *v1alpha1.MemberCluster) Revision {
	r.member = &variables.Member{Name: member.Name, Labels: member.Labels}
	return r
}

// memberOf returns nil for a Subscription without a placement.
func (r Revision) memberOf(sub *v1alpha1.Subscription) *variables.Member {
	if sub.Spec.Placement == nil {
		return nil
	}
	return cmp.Or(r.member, variables.AnyMember)
}

// MemberValues returns a chart's values with the member's variables substituted.
func (r Revision) MemberValues(sub *v1alpha1.Subscription, values variables.Values) (variables.Values, error) {
	substituted, err := r.variables.ApplyToValues(values, r.memberOf(sub))
	return substituted, failure.Default(err, v1alpha1.ReasonSubstitutionFailed, failure.Terminal)
}

// withMemberValues substitutes a chart's values before it is rendered, and stores in used which member variables they have.
func (r Revision) withMemberValues(sub *v1alpha1.Subscription, used *[]string, renderChart chartRenderer) chartRenderer {
	if sub.Spec.Placement == nil {
		return renderChart
	}
	return func(ctx context.Context, origin chartOrigin, chart release.Chart) (render.Result, error) {
		*used = r.MemberVariablesInValues(chart.Values)
		values, err := r.MemberValues(sub, variables.Values{JSON: chart.Values, Secrets: chart.SecretValues})
		if err != nil {
			return render.Result{}, err
		}
		chart.Values = values.JSON
		chart.SecretValues = values.Secrets
		return renderChart(ctx, origin, chart)
	}
}

// MemberVariablesInValues names the member variables that a chart's merged values use.
func (r Revision) MemberVariablesInValues(values []byte) []string {
	uses := variables.NewUses(r.variables)
	uses.AddText(values)
	return uses.Names()
}

// MemberVariablesInObjects names the member variables that Patch would substitute.
func (r Revision) MemberVariablesInObjects(sub *v1alpha1.Subscription, rendered Output, skip []int) []string {
	return stages.MemberVariables(rendered, r.stageOptions(sub, skip))
}

// MemberVariablesInFiles names the member variables that the files of a chart or of its components
// mention. The hub does not see what a member renders, so it takes them all to be used.
func (r Revision) MemberVariablesInFiles(files map[string][]byte) []string {
	if r.variables == nil {
		return nil
	}
	uses := variables.NewUses(r.variables)
	for name, data := range files {
		if strings.HasSuffix(name, ".tgz") {
			var err error
			data, err = compress.Decompress(data, maxPackedChart)
			if err != nil {
				continue // Helm cannot load it as a dependency either.
			}
		}
		uses.AddText(data)
	}
	return uses.Names()
}

// MemberVariablesInSpec names the member variables that the patches and kustomize can bring into a chart's objects.
func (r Revision) MemberVariablesInSpec(sub *v1alpha1.Subscription, skip []int) []string {
	if r.variables == nil {
		return nil
	}
	spec := stageSpecOf(sub, skip)
	text, _ := json.Marshal([]any{spec.Patches, spec.Kustomize}) // The spec was decoded from JSON.
	uses := variables.NewUses(r.variables)
	uses.AddText(text)
	return uses.Names()
}
