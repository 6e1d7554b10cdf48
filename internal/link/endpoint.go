package link

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// A host's routes. Each needs the token.
const (
	// Path is where a job opens a link, by an HTTP upgrade.
	Path = "/plunge/link"
	// DescriptionPath answers with a [Description]. It never changes with [Protocol], so any job can learn a host's version.
	DescriptionPath = "/plunge/host"
	// ExaminePath has a plunged check its store, for `plunge doctor`.
	ExaminePath = "/plunge/examine"
)

// Description is what a job needs to know of a host before it opens a link.
type Description struct {
	Protocol int    `json:"protocol"`
	Revision int    `json:"revision"`
	Version  string `json:"version"`
	// Store is the store that a plunged serves, and OtherStores those that it serves if a job names them. A job's own host opens
	// any, and leaves both empty.
	Store       string   `json:"store,omitempty"`
	OtherStores []string `json:"otherStores,omitempty"`
}

// ServeHTTP handles [DescriptionPath].
func (d Description) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	// A failed write means that the job has gone.
	_ = json.NewEncoder(w).Encode(d)
}

// Why an [Endpoint] could not be used.
var (
	// ErrNotYet is worth trying again: nothing answers at the address, the host has too many jobs, or it cannot reach a token's issuer.
	ErrNotYet = errors.New("it is not ready")
	// ErrToken is a token that the host does not take.
	ErrToken = errors.New("it does not take the token")
	// ErrWantsTLS and ErrLacksTLS say that only one side speaks TLS.
	ErrWantsTLS = errors.New("it speaks TLS, and the job does not")
	ErrLacksTLS = errors.New("it does not speak TLS")
	// ErrCertificate is a certificate that the job does not trust.
	ErrCertificate = errors.New("its certificate is not trusted")
	// ErrNotAHost says that something answers at the address, but not as a host does.
	ErrNotAHost = errors.New("what answers there is not a plunged, or is one of another version")
)

// Endpoint is how a job reaches a host.
type Endpoint struct {
	Address, Token string
	// TLS is nil for plain text.
	TLS *tls.Config
}

// Connect opens a job's connection.
func (e Endpoint) Connect(ctx context.Context) (io.ReadWriteCloser, error) {
	body, err := e.send(ctx, http.MethodGet, Path, http.StatusSwitchingProtocols)
	if err != nil {
		return nil, err
	}
	conn, ok := body.(io.ReadWriteCloser)
	if !ok {
		return nil, errors.Join(ErrNotAHost, body.Close())
	}
	return conn, nil
}

// Describe asks the host what it is.
func (e Endpoint) Describe(ctx context.Context) (description Description, err error) {
	if err = e.fetch(ctx, http.MethodGet, DescriptionPath, &description); err == nil && description.Protocol == 0 {
		err = ErrNotAHost
	}
	return description, err
}

// Examine decodes into checks what a plunged finds of its store.
func (e Endpoint) Examine(ctx context.Context, checks any) error {
	return e.fetch(ctx, http.MethodPost, ExaminePath, checks)
}

func (e Endpoint) fetch(ctx context.Context, method, path string, result any) error {
	body, err := e.send(ctx, method, path, http.StatusOK)
	if err != nil {
		return err
	}
	defer body.Close()
	if json.NewDecoder(io.LimitReader(body, 1<<20)).Decode(result) != nil {
		return ErrNotAHost
	}
	return nil
}

func (e Endpoint) send(ctx context.Context, method, path string, want int) (io.ReadCloser, error) {
	scheme := "http://"
	if e.TLS != nil {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(ctx, method, scheme+e.Address+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+e.Token)
	if want == http.StatusSwitchingProtocols {
		request.Header.Set("Connection", "Upgrade")
		request.Header.Set("Upgrade", upgrade)
	}
	// A transport of our own, so that no proxy in the environment gets the token.
	response, err := (&http.Transport{DialContext: dial, TLSClientConfig: e.TLS, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, classifyDialError(err)
	}
	if response.StatusCode == want {
		return response.Body, nil
	}
	defer response.Body.Close()
	return nil, errorFromResponse(response)
}

// classifyDialError turns the failure of a request into one of the errors above.
func classifyDialError(err error) error {
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return ErrLacksTLS
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w (%w)", ErrCertificate, untrusted.Err)
	}
	return fmt.Errorf("%w (%w)", ErrNotYet, err)
}

// errorFromResponse turns a response with an unexpected status into one of the errors above.
func errorFromResponse(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 512))
	text := strings.TrimSpace(string(body))
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized:
		if _, why, hasReason := strings.Cut(text, "; "); hasReason {
			return fmt.Errorf("%w (%s)", ErrToken, why)
		}
		return ErrToken
	// Go's HTTP server says so in words, and has no status of its own for plain text on a TLS port.
	case status == http.StatusBadRequest && strings.Contains(text, "HTTPS"):
		return ErrWantsTLS
	case status == http.StatusTooManyRequests, status == http.StatusFailedDependency:
		return fmt.Errorf("%w (%s)", ErrNotYet, text)
	case status == http.StatusServiceUnavailable, status == http.StatusForbidden:
		return errors.New(text)
	}
	return fmt.Errorf("%w (%s)", ErrNotAHost, response.Status)
}
