package kustomize

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/tplsync/tplsync/internal/render/manifest"
	"github.com/tplsync/tplsync/internal/render/sops"
	"github.com/tplsync/tplsync/internal/source/unfetched"
)

// The bounds of one build. A file counts each time it is read, because bases
// that include each other twice over multiply.
const (
	maxReads = 20_000
	maxBytes = 128 << 20
)

var errLocalPointer = errors.New(`it is a Git LFS pointer; run "git lfs pull" to fetch its content`)

// sandboxFS is the file system of one build. Kustomize has no switch for its
// network access, so each file is checked here before Kustomize sees it.
type sandboxFS struct {
	// An empty file system, for the methods that a build does not use.
	filesys.FileSystem

	storage storage
	// remotes is storage again, with what it knows of the downloads.
	remotes *remoteStorage
	// namespaces has, for each directory, those of the Kustomizations that have yet to visit it.
	namespaces map[string][]string
	// generated has the files that are in no storage, by their absolute paths.
	generated map[string][]byte
	// boundary is set if storage is the local disk. Such a build has its process to itself.
	boundary  *boundary
	decrypter *sops.Decrypter
	// undecrypted are the files that are to stay encrypted.
	undecrypted []string
	// options are written into the Kustomization in the directory root.
	root    string
	options Options

	outline      outline
	reads, bytes int
	// named are the paths that the Kustomizations refer to, for ComponentFiles to follow.
	named []string
	// read has the decrypted content of each file that was read from storage.
	read map[string][]byte
	// blank are those of them that were blank as they are stored.
	blank map[string]bool
	// yamlFiles are those that Kustomize will parse, unlike a generator's inputs.
	yamlFiles map[string]bool
	// secretFiles are the inputs of Secret generators, and literals their values.
	secretFiles, literals []string
	// warnings are Kustomize's, and may quote secrets.
	warnings []string
	// refusal is the first failed check. It ends the build.
	refusal error
}

// newSandboxFS returns the file system for a build from local. served has the downloads.
func (b Builder) newSandboxFS(local storage, served fs.FS) *sandboxFS {
	remotes := newRemoteStorage(b.Remotes, local, served)
	return &sandboxFS{
		FileSystem: filesys.MakeFsInMemory(),
		storage:    remotes,
		remotes:    remotes,
		namespaces: map[string][]string{},
		generated:  map[string][]byte{},
		decrypter:  sops.NewDecrypter(b.Keys),
		read:       map[string][]byte{},
		blank:      map[string]bool{},
		yamlFiles:  map[string]bool{},
	}
}

// isLocal reports whether storage is the local disk.
func (f *sandboxFS) isLocal() bool { return f.boundary != nil }

func isKustomization(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}

// CleanedAbs resolves a path to a directory, and to a file in it if it names one.
func (f *sandboxFS) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	if _, found := f.generated[path]; found {
		return filesys.ConfirmedDir(filepath.Dir(path)), filepath.Base(path), nil
	}
	if path == generatedDir && len(f.generated) > 0 {
		return filesys.ConfirmedDir(path), "", nil
	}
	dir, file, err := f.storage.CleanedAbs(path)
	f.refuseUnfetched(err)
	return dir, file, err
}

// ReadFile returns a file once it has passed the checks. Kustomize does not resolve path first.
func (f *sandboxFS) ReadFile(path string) ([]byte, error) {
	dir, name, err := f.CleanedAbs(path)
	if err != nil {
		return nil, err
	}
	if name == "" {
		return nil, fmt.Errorf("%s is a directory", path)
	}
	file := dir.Join(name)
	// What counts is the name that Kustomize asks for, wherever a link leads.
	if isKustomization(path) {
		return f.readKustomization(filepath.Dir(path), file)
	}
	data, err := f.load(file)
	if err != nil || !f.yamlFiles[file] {
		return data, err
	}
	if err := checkNothingDropped(data); err != nil {
		return nil, f.refuse(file, err)
	}
	return withTemporaryNames(file, data), nil
}

// readKustomization returns file, which is the Kustomization of dir.
func (f *sandboxFS) readKustomization(dir, file string) ([]byte, error) {
	f.boundary.admit(dir, []string{file})
	data, err := f.load(file)
	if err != nil {
		return nil, err
	}
	if err := checkNothingDropped(data); err != nil {
		return nil, f.refuse(file, err)
	}
	if dir == f.root {
		data, err = f.options.edit(data)
		if err != nil {
			return nil, f.refuse(file, err)
		}
	}
	data, err = f.localize(dir, data)
	if err != nil {
		return nil, f.refuse(file, err)
	}
	if err := f.checkKustomization(dir, file, data); err != nil {
		return nil, f.refuse(file, err)
	}
	return data, nil
}

// filesAmong resolves those of a Kustomization's references that name files.
func (f *sandboxFS) filesAmong(dir string, references []string) []string {
	var files []string
	for _, path := range references {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if parent, name, err := f.storage.CleanedAbs(path); err == nil && name != "" {
			files = append(files, parent.Join(name))
		}
	}
	return files
}

// load reads and decrypts a file, whose path is resolved, within the build's bounds.
func (f *sandboxFS) load(path string) ([]byte, error) {
	if f.refusal != nil {
		return nil, f.refusal
	}
	if data, found := f.generated[path]; found {
		return data, nil
	}
	if err := f.boundary.check(path); err != nil {
		return nil, f.refuse(path, err)
	}
	stored, err := f.storage.ReadFile(path)
	f.refuseUnfetched(err)
	if err != nil {
		return nil, err
	}
	// A source's files fail by themselves when they are pointers, and a checkout's do not.
	if f.isLocal() && unfetched.IsLFSPointer(stored) {
		return nil, f.refuse(path, errLocalPointer)
	}
	data, err := f.decrypt(path, stored)
	if err != nil {
		return nil, err
	}
	f.read[path] = data
	f.blank[path] = manifest.IsBlank(stored)
	added, err := aliasGrowth(data)
	if err != nil {
		return nil, f.refuse(path, err)
	}
	if err := f.count(path, len(data)+added); err != nil {
		return nil, err
	}
	return data, nil
}

// count adds one read of a file to the build's bounds.
func (f *sandboxFS) count(path string, size int) error {
	f.reads++
	f.bytes += size
	if f.reads > maxReads || f.bytes > maxBytes {
		return f.refuse(path, fmt.Errorf("the build reads more than %d files or %d MiB", maxReads, maxBytes>>20))
	}
	return nil
}

// refuse ends the build. The first refusal is the one reported.
func (f *sandboxFS) refuse(path string, err error) error {
	if f.refusal == nil {
		f.refusal = fmt.Errorf("%s: %w", path, err)
	}
	return f.refusal
}

// refuseUnfetched ends the build if err is about a submodule or an LFS pointer.
// Kustomize would take a Kustomization that it cannot read for one that is missing.
func (f *sandboxFS) refuseUnfetched(err error) {
	if f.refusal == nil && unfetched.Is(err) {
		f.refusal = err
	}
}
