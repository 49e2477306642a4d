package cli

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/internal/pipeline/release"
	"github.com/tplsync/tplsync/internal/render/manifest"
	"github.com/tplsync/tplsync/internal/render/origin"
	"github.com/tplsync/tplsync/pkg/report"
)

// manifests is the content of a command's input at one time.
type manifests struct {
	// templates are the objects to apply.
	templates []*unstructured.Unstructured
	// documents has the file and line of each template, at the same index.
	documents []manifest.Document
	// origins has the files to record. A chart's are in its release.
	origins origin.Files
	gaps    []manifest.Gap
	// filled are the keys of the files that had content.
	filled []string
	// notes are the renderer's warnings.
	notes []string
	// secrets are the values that were decrypted.
	secrets []string
	// release is set for a chart, whose documents have no file or line.
	release *release.Result
}

// files returns the names of the files that had objects.
func (m manifests) files() []string {
	files := make([]string, len(m.documents))
	for i, document := range m.documents {
		files[i] = document.File
	}
	return slices.Compact(files)
}

// sameAs reports whether applying m after last would change nothing.
func (m manifests) sameAs(last manifests) bool {
	if m.release != nil && last.release != nil {
		return m.release.Action == release.Keep && m.release.Revision == last.release.Revision
	}
	return reflect.DeepEqual(m, last)
}

// locate adds to an OrderError the files and lines of the templates that it is about.
func (m manifests) locate(err error) error {
	refusal, ok := errors.AsType[*report.OrderError](err)
	if !ok || len(refusal.Templates) == 0 || m.release != nil {
		return err
	}
	places := make([]string, len(refusal.Templates))
	for i, index := range refusal.Templates {
		places[i] = m.documents[index].Place()
	}
	return fmt.Errorf("%s: %w", strings.Join(places, " and "), err)
}
