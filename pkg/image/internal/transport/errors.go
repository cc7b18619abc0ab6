package transport

import (
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"

	"github.com/containers/image/v5/docker"
	"github.com/docker/distribution/registry/api/errcode"

	"github.com/netlayer/netlayer/internal/lazy"
)

var statusInText = lazy.Regexp(`StatusCode: (\d{3})`)

func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// IsTransient reports whether the same request may succeed later.
func IsTransient(err error) bool {
	if status := HTTPStatus(err); status != 0 {
		return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
			status >= http.StatusInternalServerError && status != http.StatusNotImplemented
	}
	// net/http wraps these permanent errors just as it wraps a lost connection.
	if errors.Is(err, ErrCorrupt) || errors.Is(err, http.ErrSchemeMismatch) ||
		has[*tls.CertificateVerificationError](err) || has[*fs.PathError](err) {
		return false
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return !dns.IsNotFound
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		const tlsAlert = "remote error"
		return op.Op != tlsAlert
	}
	return has[*url.Error](err) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, errStalled)
}

// HTTPStatus is the status of the registry's response in err, or 0.
func HTTPStatus(err error) int {
	if unexpected, ok := errors.AsType[docker.UnexpectedHTTPStatusError](err); ok {
		return unexpected.StatusCode
	}
	if errors.Is(err, docker.ErrTooManyRequests) {
		return http.StatusTooManyRequests
	}
	if has[docker.ErrUnauthorizedForCredentials](err) {
		return http.StatusUnauthorized
	}
	var coded errcode.ErrorCoder
	// containers/image reads a code only from a 4xx response, and one that it does not know would claim 500.
	if errors.As(err, &coded) {
		if coded.ErrorCode() == errcode.ErrorCodeUnknown {
			return http.StatusBadRequest
		}
		return coded.ErrorCode().Descriptor().HTTPStatusCode
	}
	// A response with no JSON body, as every one to HEAD, has an unexported type.
	if match := statusInText().FindStringSubmatch(err.Error()); match != nil {
		status, _ := strconv.Atoi(match[1])
		return status
	}
	return 0
}

func isDenied(err error) bool {
	status := HTTPStatus(err)
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

// hintedError is an error as a user should see it.
type hintedError struct {
	cause error
	hint  string
}

func (e hintedError) Unwrap() error { return e.cause }

// Error leaves out the queries of URLs, which hold upload tickets and the signed
// credentials of a storage service.
func (e hintedError) Error() string {
	return regexp.MustCompile(`(https?://[^\s"?]*)\?[^\s"]*`).ReplaceAllString(e.cause.Error(), "$1") + e.hint
}

func withHint(err error) error {
	switch {
	case isDenied(err):
		return hintedError{err, "; check the name and your credentials (podman login or --authfile)"}
	case has[*tls.CertificateVerificationError](err):
		return hintedError{err, "; put the registry's CA certificate, named *.crt, into certs.d or --cert-dir"}
	case errors.Is(err, http.ErrSchemeMismatch):
		return hintedError{err, "; for a registry without TLS, pass --tls-verify=false"}
	default:
		return hintedError{cause: err}
	}
}
