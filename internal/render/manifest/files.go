package manifest

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tplsync/tplsync/internal/source/unfetched"
)

const (
	lfsCause  = "is a Git LFS pointer"
	lfsRemedy = "run git lfs pull"

	excludeAdvice = "to skip the file, pass --exclude"
)

// StdinName is the File of the documents that were read from Input.Stdin.
const StdinName = "stdin"

// Input names manifests as kubectl's -f and -R do.
type Input struct {
	// Paths are files of any name, directories, or "-" for Stdin. Of a directory,
	// the files that pass IsManifest are read, sorted by name. A file that IsStray
	// is skipped if it is hidden, or if a .sourceignore names it.
	Paths []string
	// Recursive descends into subdirectories, linked ones too.
	Recursive bool
	// Exclude has gitignore patterns for the files of a directory that are never read.
	Exclude []string
	// AllowEmpty accepts a directory with no manifest in it, and among several
	// paths one that has no bytes.
	AllowEmpty bool
	Stdin      io.Reader
	// Decrypt, if set, replaces the content of each file before it is parsed.
	Decrypt func(name string, data []byte) ([]byte, error)
	// Build, if set, builds a Kustomization that lies below one of Paths. The files in
	// its directory are then not read as manifests.
	Build func(dir string) (Built, error)
	// OnGap, if set, is called for each Gap.
	OnGap func(Gap)
	// OnContent, if set, is called for each file that has content, with the Key
	// that a Gap for the file would have.
	OnContent func(key string)
}

// Read is ParseFiles for the files that input names.
func Read(input Input) ([]Document, error) {
	l := loader{input: input}
	for i, name := range input.Paths {
		l.pathIndex = i
		before := len(l.files)
		if err := l.addPath(name); err != nil {
			return nil, err
		}
		added := l.files[before:]
		switch {
		case input.AllowEmpty:
		case len(added) == 0:
			return nil, &Error{File: name, Cause: "the directory has no .yaml, .yml or .json file to read (-R looks in subdirectories)"}
		// A failed render leaves an empty file, and the objects of the other paths would hide that.
		case len(input.Paths) > 1 && !slices.ContainsFunc(added, func(f File) bool { return len(f.Data) > 0 }):
			return nil, &Error{File: added[0].Name, Cause: "it is empty: to prune its objects, leave it out or put a comment in it"}
		}
	}
	if err := l.decryptFiles(); err != nil {
		return nil, err
	}
	documents, err := ParseFiles(l.files)
	return documents, Advise(err, l.found, Advice{
		Stray:    "to skip the file, name it in .sourceignore, pass --exclude, or make it hidden",
		Optional: excludeAdvice,
	})
}

// IsManifest reports whether a file of this name is read when its directory is.
func IsManifest(name string) bool {
	if isEditorFile(name) {
		return false
	}
	switch strings.ToLower(filepath.Ext(name)) {
	case ".yaml", ".yml", ".json":
		return true
	}
	return false
}

// isEditorFile recognizes the files that macOS and Emacs put beside a file. They keep its extension.
func isEditorFile(name string) bool {
	base := filepath.Base(name)
	return strings.HasPrefix(base, "._") || strings.HasPrefix(base, ".#")
}

// loader reads files into memory, up to the size of an order.
type loader struct {
	input Input
	// pathIndex says which of the input's paths is being read.
	pathIndex int
	files     []File
	// found are those of the files that came from a directory.
	found []Found
	size  int64
}

func (l *loader) addPath(name string) error {
	if strings.Contains(name, "://") {
		return &Error{File: name, Cause: "a URL is not read: download it, or pipe it to -f -"}
	}
	if name == "-" {
		file, err := l.read(StdinName, l.input.Stdin, 0)
		if err != nil {
			return err
		}
		return l.addNamed(file)
	}
	info, err := os.Stat(name)
	if err != nil {
		return unreadable(name, err)
	}
	if info.IsDir() {
		return l.addDirectory(name)
	}
	file, err := l.readFile(name)
	if err != nil {
		return err
	}
	return l.addNamed(file)
}

func (l *loader) addNamed(file File) error {
	if unfetched.IsLFSPointer(file.Data) {
		return &Error{File: file.Name, Cause: "it " + lfsCause + ": " + lfsRemedy}
	}
	return l.add(file, filepath.Base(file.Name))
}

// add appends a file to those that will be parsed. key is its name within the path that is being read.
func (l *loader) add(file File, key string) error {
	l.size += int64(len(file.Data))
	if l.size > maxOrderBytes {
		return &Error{File: file.Name, Cause: orderTooLarge}
	}
	if IsBlank(file.Data) {
		l.noteGap(EmptyFile(file.Name, key))
	} else if l.input.OnContent != nil {
		l.input.OnContent(key)
	}
	l.files = append(l.files, file)
	return nil
}

func (l *loader) decryptFiles() error {
	if l.input.Decrypt == nil {
		return nil
	}
	for i, file := range l.files {
		plain, err := l.input.Decrypt(file.Name, file.Data)
		if err != nil {
			return err
		}
		l.files[i].Data = plain
	}
	return nil
}

func (l *loader) noteGap(gap Gap) {
	if l.input.OnGap != nil {
		gap.PathIndex = l.pathIndex
		l.input.OnGap(gap)
	}
}

func (l *loader) readFile(name string) (File, error) {
	file, err := os.Open(name)
	if err != nil {
		return File{}, unreadable(name, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return File{}, unreadable(name, err)
	}
	return l.read(name, file, info.Size())
}

// read reads a file of about the given size, which is zero if unknown.
func (l *loader) read(name string, file io.Reader, size int64) (File, error) {
	room := maxOrderBytes - l.size
	if size > room {
		return File{}, &Error{File: name, Cause: orderTooLarge}
	}
	var (
		data []byte
		err  error
	)
	limited := io.LimitReader(file, room+1)
	if size == 0 {
		data, err = io.ReadAll(limited)
	} else {
		buffer := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		_, err = buffer.ReadFrom(limited)
		data = buffer.Bytes()
	}
	if err != nil {
		return File{}, unreadable(name, err)
	}
	return File{Name: name, Data: data}, nil
}

func unreadable(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &Error{File: name, Cause: err.Error()}
}
