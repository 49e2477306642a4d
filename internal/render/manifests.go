package render

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/tplsync/tplsync/internal/render/helm"
	"github.com/tplsync/tplsync/internal/render/kustomize"
	"github.com/tplsync/tplsync/internal/render/manifest"
	"github.com/tplsync/tplsync/internal/render/sops"
	"github.com/tplsync/tplsync/internal/render/walk"
	"github.com/tplsync/tplsync/internal/source/sourceignore"
	"github.com/tplsync/tplsync/internal/source/unfetched"
)

const (
	waysToSkip = "to skip it, name it in .sourceignore or make it hidden"
	// waysToHide are for what a .sourceignore cannot skip, since it may contain objects.
	waysToHide = "to skip it, make it or its directory hidden, or move it out of the path"
)

func readManifest(files fs.FS, name string, decrypter *sops.Decrypter) (Result, error) {
	data, err := fs.ReadFile(files, name)
	if err != nil {
		return Result{}, err
	}
	data, err = decrypter.File(name, data)
	if err != nil {
		return Result{}, err
	}
	documents, err := manifest.Parse(name, data)
	if err != nil {
		return Result{}, err
	}
	return Result{Objects: objectsOf(documents), Origins: originsOf(documents)}, nil
}

// readManifests reads the plain manifests below dir, and lists the directories with
// a Kustomization, which it does not enter. It skips hidden files and directories,
// where repositories keep the YAML of their other tools, and the stray files that a
// .sourceignore names.
func readManifests(files fs.FS, dir string, decrypter *sops.Decrypter) (result Result, kustomizations []string, err error) {
	s := manifestSearch{files: files, root: dir}
	found, err := s.find()
	if errors.Is(err, unfetched.ErrSubmodule) {
		return Result{}, nil, fmt.Errorf("%w; or, %s", err, waysToSkip)
	}
	if err != nil {
		return Result{}, nil, err
	}
	for i, file := range found {
		found[i].Data, err = decrypter.File(file.Name, file.Data)
		if err != nil {
			return Result{}, nil, err
		}
	}
	documents, err := manifest.ParseFiles(found)
	if err != nil {
		return Result{}, nil, manifest.Advise(err, s.found, manifest.Advice{Stray: waysToSkip, Optional: waysToHide})
	}
	return Result{Objects: objectsOf(documents), Origins: originsOf(documents), Gaps: s.gaps}, s.kustomizations, nil
}

// kustomizationDirs returns the Kustomizations that a render of dir builds, without
// their bases and the options' components.
func kustomizationDirs(files fs.FS, dir string) ([]string, error) {
	info, err := fs.Stat(files, dir)
	switch {
	case err != nil:
		return nil, err
	case !info.IsDir() || IsChart(files, dir):
		return nil, nil
	case kustomize.Has(files, dir):
		return []string{dir}, nil
	}
	s := manifestSearch{files: files, root: dir}
	_, err = s.find()
	return s.kustomizations, err
}

// manifestSearch is one walk below root. Its paths are relative to the source's own root.
type manifestSearch struct {
	files   fs.FS
	root    string
	ignored sourceignore.Patterns
	// kustomizations are the directories that are to be built.
	kustomizations []string
	// unbuilt are the charts, and the Kustomizations that a .sourceignore names.
	unbuilt []string
	found   []manifest.Found
	gaps    []manifest.Gap
	// err is the first failure to read a .sourceignore.
	err error
}

func (s *manifestSearch) find() ([]manifest.File, error) {
	s.readIgnoreFiles(s.root)
	walked, err := walk.Files(s.files, s.root, s.want)
	if err != nil {
		return nil, err
	}
	if s.err != nil {
		return nil, s.err
	}
	var found []manifest.File
	for _, entry := range walked {
		file := manifest.File{Name: path.Join(s.root, entry.Name), Data: entry.Data}
		ignored := s.ignored.Match(file.Name, false)
		switch {
		case manifest.IsBlank(file.Data):
			s.gaps = append(s.gaps, manifest.EmptyFile(file.Name, file.Name))
		case ignored && manifest.IsStray(file):
			s.gaps = append(s.gaps, manifest.StrayFile(file.Name, file.Name))
		default:
			s.found = append(s.found, manifest.Found{File: file, Optional: ignored})
			found = append(found, file)
		}
	}
	return found, s.checkUnbuilt(found)
}

// readIgnoreFiles reads the .sourceignore of dir, and those above it.
func (s *manifestSearch) readIgnoreFiles(dir string) {
	if dir != "." {
		s.readIgnoreFiles(path.Dir(dir))
	}
	s.readIgnoreFile(dir)
}

func (s *manifestSearch) readIgnoreFile(dir string) {
	data, err := fs.ReadFile(s.files, path.Join(dir, sourceignore.FileName))
	if err == nil {
		err = s.ignored.AddFile(dir, data)
	}
	if s.err == nil && !errors.Is(err, fs.ErrNotExist) {
		s.err = err
	}
}

// want is the filter of the walk. It also reads each directory's .sourceignore, and
// records gaps, Kustomizations and charts.
func (s *manifestSearch) want(relative string, info fs.FileInfo) bool {
	name := path.Join(s.root, relative)
	isFile := info.Mode().IsRegular()
	if strings.HasPrefix(path.Base(name), ".") {
		return false
	}
	if isFile && !manifest.IsManifest(name) {
		return false
	}
	if s.ignored.Match(name, !isFile) && !isReadable(s.files, name) {
		s.gaps = append(s.gaps, manifest.Gap{
			Name: name, Key: name, Cause: "is a submodule, an LFS pointer or a broken link", Remedy: "to prune its objects, delete it",
		})
		return false
	}
	if info.IsDir() {
		return s.enters(name)
	}
	// A broken link may have been meant as a directory of manifests.
	return true
}

// enters reports whether the files of a directory are read as plain manifests.
func (s *manifestSearch) enters(dir string) bool {
	hasKustomization := kustomize.Has(s.files, dir)
	if hasKustomization && !s.ignored.Match(dir, true) {
		s.kustomizations = append(s.kustomizations, dir)
		return false
	}
	if hasKustomization || helm.Has(s.files, dir) {
		s.unbuilt = append(s.unbuilt, dir)
	}
	s.readIgnoreFile(dir)
	return true
}

func isReadable(files fs.FS, name string) bool {
	info, err := fs.Stat(files, name)
	if err == nil && !info.IsDir() {
		_, err = fs.ReadFile(files, name)
	}
	return err == nil
}

// checkUnbuilt refuses a directory that is not built, unless it is ignored and has only stray files.
func (s *manifestSearch) checkUnbuilt(found []manifest.File) error {
	for _, dir := range s.unbuilt {
		isBelow := func(file manifest.File) bool { return strings.HasPrefix(file.Name, dir+"/") }
		switch {
		case s.ignored.Match(dir, true) && !slices.ContainsFunc(found, isBelow):
		case kustomize.Has(s.files, dir):
			return fmt.Errorf("%s is a Kustomization with manifests, which a .sourceignore cannot skip; to build it, take it out of the .sourceignore; %s",
				dir, waysToHide)
		default:
			return fmt.Errorf("%s is a chart among plain manifests; make it the path, or add a Kustomization to %s; or, %s", dir, s.root, waysToHide)
		}
	}
	return nil
}

// hadContent reports whether a gap's path was a directory, or a file with something
// to lose, in another revision, whose files these are.
func hadContent(files fs.FS, gap manifest.Gap) bool {
	info, err := fs.Stat(files, gap.Name)
	if err != nil {
		return false
	}
	if info.IsDir() {
		return true
	}
	data, err := fs.ReadFile(files, gap.Name)
	if err != nil {
		return false
	}
	// What looks like a comment may be a generator's value.
	if !manifest.IsManifest(gap.Name) {
		return !manifest.IsBlank(data)
	}
	documents, err := manifest.Parse(gap.Name, data)
	if gap.Kind == manifest.GapStray {
		return len(documents) > 0
	}
	// A patch or a chart's template is content too, and does not parse as objects.
	return err != nil || len(documents) > 0
}
