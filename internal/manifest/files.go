package manifest

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Input names manifests as kubectl's -f and -R do.
type Input struct {
	// Paths are files of any name, directories, or "-" for Stdin. Of a directory,
	// the files for which IsManifest holds are read, by name.
	Paths []string
	// Recursive descends into subdirectories, but not through links.
	Recursive bool
	// AllowEmpty accepts a directory with no manifest in it.
	AllowEmpty bool
	Stdin      io.Reader
}

// Read is ParseFiles for the files that input names.
func Read(input Input) ([]Document, error) {
	l := loader{recursive: input.Recursive}
	for _, name := range input.Paths {
		before := len(l.files)
		if err := l.addPath(name, input.Stdin); err != nil {
			return nil, err
		}
		if len(l.files) == before && !input.AllowEmpty {
			return nil, &Error{File: name, Cause: "the directory has no .yaml, .yml or .json file (-R looks in subdirectories)"}
		}
	}
	return ParseFiles(l.files)
}

// ReadFS is ParseFiles for a file or directory of fsys. Links to files are
// followed, so it is for fsys to confine them, as that of an os.Root does.
func ReadFS(fsys fs.FS, name string, recursive bool) ([]Document, error) {
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return nil, unreadable(name, err)
	}
	l := loader{recursive: recursive}
	if info.IsDir() {
		err = l.addDirectory(fsys, name, name)
	} else {
		err = l.addEntry(fsys, name, name)
	}
	if err != nil {
		return nil, err
	}
	return ParseFiles(l.files)
}

// IsManifest reports whether a file of this name is read when its directory is.
func IsManifest(name string) bool {
	// macOS and Emacs put these beside a file, with its extension.
	if base := filepath.Base(name); strings.HasPrefix(base, "._") || strings.HasPrefix(base, ".#") {
		return false
	}
	switch strings.ToLower(filepath.Ext(name)) {
	case ".yaml", ".yml", ".json":
		return true
	}
	return false
}

// loader reads files into memory, up to the size of an order.
type loader struct {
	recursive bool
	files     []File
	size      int64
}

func (l *loader) addPath(name string, stdin io.Reader) error {
	if name == "-" {
		return l.add("stdin", stdin, 0)
	}
	if strings.Contains(name, "://") {
		return &Error{File: name, Cause: "a URL is not read: download it, or pipe it to -f -"}
	}
	file, err := os.Open(name)
	if err != nil {
		return unreadable(name, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return unreadable(name, err)
	}
	if info.IsDir() {
		return l.addDirectory(os.DirFS(name), ".", name)
	}
	return l.add(name, file, info.Size())
}

// addDirectory reads dir, which messages call shown.
func (l *loader) addDirectory(fsys fs.FS, dir, shown string) error {
	entries, err := fs.ReadDir(fsys, dir)
	if err != nil {
		return unreadable(shown, err)
	}
	for _, entry := range entries {
		name, shown := path.Join(dir, entry.Name()), filepath.Join(shown, entry.Name())
		switch {
		case entry.IsDir() && l.recursive && entry.Name() != ".git":
			err = l.addDirectory(fsys, name, shown)
		case !entry.IsDir() && IsManifest(name):
			err = l.addEntry(fsys, name, shown)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) addEntry(fsys fs.FS, name, shown string) error {
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return unreadable(shown, err)
	}
	// Opening a pipe would block.
	if !info.Mode().IsRegular() {
		return &Error{File: shown, Cause: "not a regular file"}
	}
	file, err := fsys.Open(name)
	if err != nil {
		return unreadable(shown, err)
	}
	defer file.Close()
	return l.add(shown, file, info.Size())
}

// add reads a file of about the given size, which is zero if unknown.
func (l *loader) add(name string, file io.Reader, size int64) error {
	room := maxOrderBytes - l.size
	if size > room {
		return &Error{File: name, Cause: orderTooLarge}
	}
	var (
		data []byte
		err  error
	)
	if limited := io.LimitReader(file, room+1); size == 0 {
		data, err = io.ReadAll(limited)
	} else {
		buffer := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		_, err = buffer.ReadFrom(limited)
		data = buffer.Bytes()
	}
	if err != nil {
		return unreadable(name, err)
	}
	if l.size += int64(len(data)); l.size > maxOrderBytes {
		return &Error{File: name, Cause: orderTooLarge}
	}
	l.files = append(l.files, File{Name: name, Data: data})
	return nil
}

func unreadable(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &Error{File: name, Cause: err.Error()}
}
