package source

import (
	"errors"
	"io"

	"github.com/opencontainers/go-digest"
)

// boundedReader fails past a limit, and keeps the first failure of its stream,
// which parsers tend to report as bad syntax.
type boundedReader struct {
	reader      io.Reader
	what        string
	read, limit int64
	failure     error
}

func bound(reader io.Reader, what string, limit int64) *boundedReader {
	return &boundedReader{reader: reader, what: what, limit: limit}
}

func (b *boundedReader) Read(p []byte) (int, error) {
	if b.failure != nil {
		return 0, b.failure
	}
	n, err := b.reader.Read(p)
	if b.read += int64(n); b.read > b.limit {
		n, err = 0, tooLarge(b.what, b.limit)
	}
	if !errors.Is(err, io.EOF) {
		b.failure = err
	}
	return n, err
}

// explain returns the stream's own failure, if it had one, in place of err.
func (b *boundedReader) explain(err error) error {
	if b.failure != nil {
		return b.failure
	}
	return err
}

// download reads and closes body, and checks it against want, unless that is empty.
func download(body io.ReadCloser, what string, limit int64, want string) ([]byte, error) {
	defer func() { _ = body.Close() }()
	data, err := io.ReadAll(bound(body, what, limit))
	if err != nil {
		return nil, err
	}
	if expected := digest.Digest(want); want != "" && (expected.Validate() != nil || expected.Algorithm().FromBytes(data) != expected) {
		return nil, errorf(Corrupt, "%s does not match its digest %.80s", what, want)
	}
	return data, nil
}
