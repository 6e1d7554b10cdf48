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
	// ErrUnavailable may pass. A write that fails so may have landed, or may land yet.
	ErrUnavailable = errors.New("the store is unavailable")
	// ErrBusy passes, and the request has changed nothing.
	ErrBusy = errors.New("the store is busy")
	// ErrDenied is the answer to credentials that are wrong, have expired or lack a permission.
	ErrDenied = errors.New("the store has refused the credentials")
	// ErrRejected is the answer to a request that the service does not understand.
	ErrRejected = errors.New("the store has rejected the request")
	// ErrNoBucket is for a bucket, a container or a namespace that is missing.
	ErrNoBucket = errors.New("the store does not exist")
	// ErrNoCredentials is from [Driver.Open].
	ErrNoCredentials = errors.New("there are no credentials for the store")
	// ErrStaleToken has a listing begin again.
	ErrStaleToken = errors.New("the listing has taken too long")
)

// Classify gives the error of an answer its kind, by the HTTP status. detail is the service's own words.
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

// Unanswered gives its kind to the error of a request that got no answer, or only part of one.
func Unanswered(err error) error {
	_, network := errors.AsType[net.Error](err)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		// The URL's query may hold a signature.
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

// ReadBody reads and closes the body of an answer. However that breaks off, another try may get it whole.
func ReadBody(body io.ReadCloser) ([]byte, error) {
	defer body.Close()
	content, err := io.ReadAll(body)
	if err != nil {
		return nil, Unanswered(errors.Join(io.ErrUnexpectedEOF, err))
	}
	return content, nil
}
