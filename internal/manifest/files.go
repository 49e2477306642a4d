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
)

// Input names manifests as kubectl's -f and -R do.
type Input struct {
	// Paths are files of any name, directories, or "-" for Stdin. Of a directory,
	// the files for which IsManifest holds are read, by name.
	Paths []string
	// Recursive descends into subdirectories, but not through links.
	Recursive bool
	// AllowEmpty accepts a directory with no manifest in it, and among several
	// paths one that has no bytes.
	AllowEmpty bool
	Stdin      io.Reader
}

// Read is ParseFiles for the files that input names.
func Read(input Input) ([]Document, error) {
	l := loader{recursive: input.Recursive, stdin: input.Stdin}
	for _, name := range input.Paths {
		before := len(l.files)
		if err := l.addPath(name); err != nil {
			return nil, err
		}
		switch added := l.files[before:]; {
		case input.AllowEmpty:
		case len(added) == 0:
			return nil, &Error{File: name, Cause: "the directory has no .yaml, .yml or .json file (-R looks in subdirectories)"}
		// A failed render leaves this, and the other paths would hide it.
		case len(input.Paths) > 1 && !slices.ContainsFunc(added, func(f File) bool { return len(f.Data) > 0 }):
			return nil, &Error{File: added[0].Name, Cause: "it is empty: to prune its objects, leave it out or put a comment in it"}
		}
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
	stdin     io.Reader
	files     []File
	size      int64
}

func (l *loader) addPath(name string) error {
	if name == "-" {
		return l.add("stdin", l.stdin, 0)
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
		return l.addDirectory(name)
	}
	return l.add(name, file, info.Size())
}

func (l *loader) addDirectory(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return unreadable(dir, err)
	}
	for _, entry := range entries {
		// Join would resolve a ".." in dir by its text, past any link.
		name := strings.TrimSuffix(dir, string(filepath.Separator)) + string(filepath.Separator) + entry.Name()
		switch {
		case entry.IsDir() && l.recursive && entry.Name() != ".git":
			err = l.addDirectory(name)
		case !entry.IsDir() && IsManifest(name):
			err = l.addEntry(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) addEntry(name string) error {
	info, err := os.Stat(name)
	if err != nil {
		return unreadable(name, err)
	}
	// Opening a pipe would block.
	if !info.Mode().IsRegular() {
		return &Error{File: name, Cause: "not a regular file"}
	}
	return l.addPath(name)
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
