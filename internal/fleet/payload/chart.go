package payload

import (
	"encoding/json"
	"io/fs"
	"path"

	"github.com/tplsync/tplsync/internal/pipeline/release"
	"github.com/tplsync/tplsync/internal/pipeline/stages"
	"github.com/tplsync/tplsync/internal/source/memfs"
)

// Chart is all that a member needs to make its templates from a chart.
type Chart struct {
	// Files has the chart and its dependencies, by their paths below the chart's directory.
	Files map[string][]byte `json:"files"`
	// Digest, Values, SecretValues and Options are those of release.Chart.
	Digest       string          `json:"digest"`
	Values       json.RawMessage `json:"values,omitempty"`
	SecretValues [][]byte        `json:"secretValues,omitempty"`
	Options      release.Options `json:"options"`

	stages.Spec
	// Components is nil unless Kustomize has components.
	Components *Components `json:"components,omitempty"`
}

// Components has the files of a Subscription's Kustomize components.
type Components struct {
	// Path is the chart's directory in the source, which the components are relative to.
	Path string `json:"path"`
	// Files are decrypted, and keyed by their paths in the source.
	Files map[string][]byte `json:"files"`
	// Secrets are the values that were decrypted.
	Secrets []string `json:"secrets,omitempty"`
}

// Open returns the files, and a directory at Path. The error is ErrDamaged.
func (c *Components) Open() (fs.FS, error) {
	files, err := release.ComponentFiles(c.Path, c.Files)
	if err != nil {
		return nil, ErrDamaged
	}
	return files, nil
}

// NewChart copies a chart's named files, and leaves the rest of its source behind.
func NewChart(chart release.Chart, names []string) (Chart, error) {
	files := make(map[string][]byte, len(names))
	for _, name := range names {
		data, err := fs.ReadFile(chart.Files, path.Join(chart.Path, name))
		if err != nil {
			return Chart{}, err
		}
		files[name] = data
	}
	return Chart{Files: files, Digest: chart.Digest, Values: chart.Values, SecretValues: chart.SecretValues, Options: chart.Options}, nil
}

// Open undoes NewChart. The error is ErrDamaged.
func (c *Chart) Open() (release.Chart, error) {
	files, err := memfs.FromMap(c.Files)
	if err != nil {
		return release.Chart{}, ErrDamaged
	}
	return release.Chart{Files: files, Path: ".", Digest: c.Digest, Values: c.Values, SecretValues: c.SecretValues, Options: c.Options}, nil
}

func (c *Chart) isWhole() bool {
	return c != nil && len(c.Files) > 0 && c.Digest != "" && c.Options.Name != ""
}
