package source

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
)

// Reason is why a source could not be read. It suits a condition's reason.
type Reason string

// The reasons.
const (
	// Unreachable is a server that is down, failing, slow or not trusted.
	Unreachable Reason = "SourceUnreachable"
	// Unauthorized is a credential that is missing, unusable or rejected.
	Unauthorized Reason = "AuthenticationFailed"
	// NotFound is a repository or a chart that the server does not have.
	NotFound Reason = "SourceNotFound"
	// NoSuchRef is a branch, tag, commit, digest or version that the source does not have.
	NoSuchRef Reason = "RefNotFound"
	// TooLarge is a source past one of the Limits.
	TooLarge Reason = "SourceTooLarge"
	// Refused is an address that a source may not have, or lead to.
	Refused Reason = "URLRefused"
	// Invalid is a Spec that makes no sense.
	Invalid Reason = "InvalidSource"
	// Corrupt is content that is malformed, unsafe, or unlike its digest.
	Corrupt Reason = "CorruptSource"
)

// Error says why a source could not be read. It holds no credential, and quotes
// no answer, since a URL can name a server that its author could not read.
type Error struct {
	Reason  Reason
	Message string
}

func (e *Error) Error() string { return e.Message }

func errorf(reason Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// classify gives any error its Reason, and keeps only text that is safe to show.
func classify(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errorf(Unreachable, "the server's certificate is not trusted (a private CA goes in the Secret's ca.crt): %v", untrusted.Err)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		if failed.Op == "proxyconnect" {
			return errorf(Unreachable, "cannot reach the proxy: %v", rootCause(failed))
		}
		// The local port would make each failure a new message.
		return errorf(Unreachable, "cannot reach the server: %v", &net.OpError{Op: failed.Op, Addr: failed.Addr, Err: rootCause(failed)})
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return errorf(Unreachable, "the server does not speak TLS")
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return errorf(Unreachable, "the server did not answer in time")
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errorf(Unreachable, "the server's answer was cut short")
	}
	return errorf(Unreachable, "the server's answer is not what this kind of source gives")
}

func rootCause(err error) error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		if lookup.IsNotFound {
			return fmt.Errorf("no such host: %s", lookup.Name)
		}
		return fmt.Errorf("cannot look up %s", lookup.Name)
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// statusError explains an HTTP status. missing is what a 404 means.
func statusError(code int, missing *Error) *Error {
	status := fmt.Sprintf("%d %s", code, http.StatusText(code))
	switch code {
	case http.StatusUnauthorized, http.StatusForbidden:
		return errorf(Unauthorized, "the credentials are missing or wrong: the server answered %s", status)
	case http.StatusNotFound, http.StatusGone:
		return missing
	}
	return errorf(Unreachable, "the server answered %s", status)
}

func tooLarge(what string, limit int64) *Error {
	if limit%(1<<20) == 0 {
		return errorf(TooLarge, "%s is larger than %d MiB", what, limit>>20)
	}
	return errorf(TooLarge, "%s is larger than %d bytes", what, limit)
}
