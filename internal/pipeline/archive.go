package pipeline

import (
	"context"
	"io/fs"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/pipeline/live"
	"github.com/tplsync/tplsync/internal/pipeline/release"
	"github.com/tplsync/tplsync/internal/pipeline/stages"
	"github.com/tplsync/tplsync/internal/render"
	"github.com/tplsync/tplsync/internal/render/manifest"
	"github.com/tplsync/tplsync/internal/render/variables"
	"github.com/tplsync/tplsync/internal/source/memfs"
)

// Archive has all that is needed to build a revision again without its source. It contains
// secret values. The history stores its JSON form.
type Archive struct {
	Name         string        `json:"name"`
	ValuesDigest string        `json:"valuesDigest,omitempty"`
	Variables    variables.Set `json:"variables,omitzero"`
	// Inline is source.inline of a Subscription with a placement. A Delivery has a digest of it,
	// by which a rollback knows the members that never left this revision.
	Inline []runtime.RawExtension `json:"inline,omitempty"`

	// Chart is set for a chart, which is rendered again. The fields below are then empty.
	Chart *ArchivedChart `json:"chart,omitempty"`

	// Objects, Notes and Secrets are the result of the stages before Patch.
	Objects []*unstructured.Unstructured `json:"objects,omitempty"`
	Notes   []string                     `json:"notes,omitempty"`
	Secrets []string                     `json:"secrets,omitempty"`
	// Originals has an entry for each of Objects if those are copies of live objects.
	Originals []live.Original `json:"originals,omitzero"`
}

// ArchivedChart is the stored form of a Chart.
type ArchivedChart struct {
	Path string `json:"path"`
	// Files and Components are keyed by their paths below Path and in the source.
	Files            map[string][]byte `json:"files"`
	Components       map[string][]byte `json:"components,omitempty"`
	ComponentSecrets []string          `json:"componentSecrets,omitempty"`
	Digest           string            `json:"digest"`
	Values           []byte            `json:"values,omitempty"`
	SecretValues     [][]byte          `json:"secretValues,omitempty"`
	Notes            []string          `json:"notes,omitempty"`
}

// Archive returns the archive of a revision. loaded is the result of its stages before Patch,
// and is not used for a chart.
func (r Revision) Archive(ctx context.Context, sub *v1alpha1.Subscription, loaded Output) (Archive, error) {
	archive := Archive{Name: r.Name, ValuesDigest: r.ValuesDigest, Variables: r.variables}
	chart, isChart, err := r.Chart(ctx, sub)
	if err != nil {
		return Archive{}, err
	}
	if isChart {
		archive.Chart, err = archiveChart(chart)
		return archive, err
	}
	if sub.Spec.Placement != nil {
		archive.Inline = sub.Spec.Source.Inline
	}
	archive.Objects = loaded.Templates
	archive.Notes = loaded.Notes
	archive.Secrets = loaded.Secrets
	if r.live != nil {
		archive.Originals = r.live.Originals()
	}
	return archive, nil
}

func archiveChart(chart Chart) (*ArchivedChart, error) {
	archived := &ArchivedChart{
		Path:             chart.Path,
		Files:            map[string][]byte{},
		Components:       map[string][]byte{},
		ComponentSecrets: chart.Components.Secrets,
		Digest:           chart.Digest,
		Values:           chart.Values,
		SecretValues:     chart.SecretValues,
		Notes:            chart.Notes,
	}
	for _, name := range chart.Names {
		data, err := fs.ReadFile(chart.Files, path.Join(chart.Path, name))
		if err != nil {
			return nil, err
		}
		archived.Files[name] = data
	}
	for _, file := range chart.Components.Files {
		archived.Components[file.Name] = file.Data
	}
	return archived, nil
}

// FromArchive returns a revision that reads no source, and whose build is a rollback. sub must
// have the inputs that the archive was made with. Only a chart needs its decryption keys again.
func (p *Pipeline) FromArchive(ctx context.Context, sub *v1alpha1.Subscription, archive Archive) (Revision, error) {
	revision := Revision{Name: archive.Name, ValuesDigest: archive.ValuesDigest, variables: archive.Variables, renderer: p.remotes.renderer}
	var err error
	switch {
	case archive.Chart != nil:
		revision.archive = &archive
		revision.keys, _, err = readKeys(ctx, newObjectReader(p.read, sub), sub.Spec.Decryption)
	case archive.Originals != nil:
		revision.live = live.NewSnapshot(archive.Objects, archive.Originals, archive.Notes)
	default:
		revision.archive = &archive
	}
	return revision, err
}

// loadArchive is load for a revision from FromArchive.
func (r Revision) loadArchive(ctx context.Context, sub *v1alpha1.Subscription, renderChart chartRenderer) (Output, error) {
	if r.archive.Chart == nil {
		return Output{Templates: r.archive.Objects, Notes: r.archive.Notes, Secrets: r.archive.Secrets}, nil
	}
	source := stages.RenderFunc(func() (stages.Rendered, error) {
		result, err := r.renderArchivedChart(ctx, sub, renderChart)
		return stages.Rendered{Objects: result.Objects, Notes: result.Notes, Secrets: result.Secrets}, renderError(err)
	})
	return stages.Load(ctx, source, r.stageOptions(sub, nil))
}

func (r Revision) renderArchivedChart(ctx context.Context, sub *v1alpha1.Subscription, renderChart chartRenderer) (render.Result, error) {
	archived := r.archive.Chart
	chart, err := archived.open(sub)
	if err != nil {
		return render.Result{}, err
	}
	result, err := renderChart(ctx, archived, chart.Chart)
	if err != nil {
		return render.Result{}, err
	}
	result.Notes = slices.Concat(archived.Notes, result.Notes)
	result.Secrets = slices.Concat(result.Secrets, archived.ComponentSecrets)

	input := r.renderInput(sub)
	input.Path = archived.Path
	input.Files, err = release.ComponentFiles(archived.Path, archived.Components)
	if err != nil {
		return render.Result{}, err
	}
	return release.PostRender(ctx, r.renderer, input, result)
}

// open undoes archiveChart.
func (c *ArchivedChart) open(sub *v1alpha1.Subscription) (Chart, error) {
	chart := Chart{Notes: c.Notes, Components: render.Decrypted{Secrets: c.ComponentSecrets}}
	bySourcePath := make(map[string][]byte, len(c.Files))
	for name, data := range c.Files {
		bySourcePath[path.Join(c.Path, name)] = data
		chart.Names = append(chart.Names, name)
	}
	for name, data := range c.Components {
		chart.Components.Files = append(chart.Components.Files, manifest.File{Name: name, Data: data})
	}
	files, err := memfs.FromMap(bySourcePath)
	if err != nil {
		return Chart{}, failure.Terminalf(v1alpha1.ReasonRollbackFailed, "the stored chart is damaged: %w", err)
	}
	chart.Chart = release.Chart{
		Files: files, Path: c.Path, Digest: c.Digest, Values: c.Values, SecretValues: c.SecretValues, Options: releaseOptionsOf(sub),
	}
	return chart, nil
}

// withDependencies has nothing to add: an archived chart is complete.
func (*ArchivedChart) withDependencies(_ context.Context, files fs.FS) (fs.FS, error) {
	return files, nil
}

// findReuse finds none: a rollback is always a new render.
func (*ArchivedChart) findReuse(context.Context, release.Chart, History) (Reuse, []string, error) {
	return ReuseNothing, nil, nil
}
