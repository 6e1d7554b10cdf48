package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
)

// The kinds of failure that a [Service] reports, besides those of package stores.
var (
	// ErrUnavailable is a failure that may be temporary. A write that fails with it may have landed, or may still land.
	ErrUnavailable = errors.New("the store is unavailable")
	// ErrBusy is a temporary failure, such as throttling. The request has changed nothing.
	ErrBusy = errors.New("the store is busy")
	// ErrDenied is the answer to credentials that are wrong, have expired or lack a permission.
	ErrDenied = errors.New("the store has refused the credentials")
	// ErrRejected is the answer to a request that the service does not understand.
	ErrRejected = errors.New("the store has rejected the request")
	// ErrNoBucket is for a bucket, a container or a namespace that is missing.
	ErrNoBucket = errors.New("the store does not exist")
	// ErrNoCredentials is returned by [Driver.Open] when it finds no credentials.
	ErrNoCredentials = errors.New("there are no credentials for the store")
	// ErrStaleToken reports that a page's token has expired. The store then begins the listing again.
	ErrStaleToken = errors.New("the listing has taken too long")
)

// ErrorWithFix is an error that is no named refusal, with the advice for it.
type ErrorWithFix struct {
	Cause error
	Fix   string
}

// WithFix returns err with advice for the user.
func WithFix(err error, fix string) error { return &ErrorWithFix{err, fix} }

func (e *ErrorWithFix) Error() string { return e.Cause.Error() + "; " + e.Fix }

func (e *ErrorWithFix) Unwrap() error { return e.Cause }

// Classify turns a service's error response into one of this package's errors, by its HTTP status. detail is the
// service's own message.
func Classify(status int, detail string) error {
	kind := ErrRejected
	switch {
	case status == http.StatusTooManyRequests:
		kind = ErrBusy
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		kind = ErrDenied
	case status == http.StatusRequestTimeout, status >= http.StatusInternalServerError && status != http.StatusNotImplemented:
		kind = ErrUnavailable
	}
	return fmt.Errorf("%w: %d %s", kind, status, detail)
}

// Unanswered classifies the error of a request that got no response, or only part of one. A network failure becomes
// [ErrUnavailable]. A certificate that is not trusted does not, since trying again would not help.
func Unanswered(err error) error {
	_, network := errors.AsType[net.Error](err)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		// Name only the host, since the URL's query may hold a signature.
		host := "the store"
		if parsed, err := url.Parse(failed.URL); err == nil {
			host = parsed.Host
		}
		err = fmt.Errorf("reach %s: %w", host, failed.Err)
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, context.Canceled) {
		return err
	}
	if network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return err
}

// ReadBody reads and closes the body of a response. If the body breaks off, the error is [ErrUnavailable], so that the
// request is tried again.
func ReadBody(body io.ReadCloser) ([]byte, error) {
	defer body.Close()
	content, err := io.ReadAll(body)
	if err != nil {
		return nil, Unanswered(errors.Join(io.ErrUnexpectedEOF, err))
	}
	return content, nil
}
