// Package hostconn connects a job to its host. The job is the side of plunge that runs the Pulumi CLI and the providers.
// The host is the side that holds the state store, and that the CLI's backend requests and provider calls go through.
// A link is one connection between the two.
//
// [Find] reaches a host in another process: the plunged server, or an ancestor of this process such as `plunge run`.
// If the settings name none, the caller uses [Serve] to make this process the host.
//
// The package deals with addresses, tokens, TLS and waiting. It must not know what a host does, or what is sent over
// a link.
package hostconn

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/settings"
	"github.com/plunge-iac/plunge/internal/textfile"
)

// Host is how to reach a host, and the versions and the store that it reports.
type Host struct {
	link.Endpoint
	link.Description
	// timeout is how long a host that is not ready is waited for.
	timeout time.Duration
	say     func(format string, args ...any)
	named   settings.Host
	// serve is set only by [Serve]. The host is then this process, and [Host.Open] uses an in-memory pipe.
	serve func(io.ReadWriteCloser)
}

// Find contacts the host that the settings name, and returns nil if they name none. It waits for one that is still
// starting, and tells the user so through say. It refuses a host whose [link.Protocol] or [link.Revision] differs from
// ours. version is this plunge's release, and is used only in the text of that refusal. After an error, the returned
// Host may be non-nil, but must not be used.
func Find(ctx context.Context, named settings.Host, version string, say func(format string, args ...any)) (h *Host, err error) {
	h = &Host{Endpoint: link.Endpoint{Address: named.Address}, say: say, named: named}
	if h.Address == "" {
		return nil, nil
	}
	if host, port, err := net.SplitHostPort(h.Address); err != nil || host == "" || port == "" || strings.ContainsAny(h.Address, "/@?# ") {
		return nil, fmt.Errorf("%s is not a host:port; set it to plunged's address, such as 127.0.0.1:7420", settings.HostVariable)
	}
	if named.Token == "" && named.TokenFile == "" && named.OIDC.Audience == "" {
		return nil, fmt.Errorf("%s names a plunged, and the job has no token for it; set %s or %s, or in GitHub Actions %s",
			settings.HostVariable, settings.TokenFileVariable, settings.TokenVariable, settings.AudienceVariable)
	}
	if h.timeout, err = named.ConnectTimeout.Get(); err != nil {
		return nil, err
	}
	if h.TLS, err = clientTLS(named); err != nil {
		return nil, err
	}
	err = h.retryUntilReady(ctx, func(ctx context.Context) (err error) {
		if h.Token, err = tokenFor(ctx, named); err == nil {
			h.Description, err = h.Describe(ctx)
		}
		return err
	})
	if err == nil && (h.Protocol != link.Protocol || h.Revision != link.Revision) {
		err = link.Mismatch(fmt.Sprintf("this plunge is %s; plunged at %s, which is %s,", version, h.Address, h.Version))
	}
	return h, err
}

// clientTLS returns the TLS configuration for reaching a host, or nil for plain text. Plain text exposes the token, so
// it is used only on loopback or on a network that the user has declared private, and never if a CA file is set.
func clientTLS(named settings.Host) (*tls.Config, error) {
	private, err := named.PrivateNetwork.Get()
	if err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if file := named.CAFile; file != "" {
		pem, err := textfile.Read(file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", settings.CAVariable, err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s names %s, which has no PEM certificate", settings.CAVariable, file)
		}
	} else if private || link.IsLoopback(named.Address) {
		return nil, nil
	}
	return config, nil
}

// Open opens the connection for one link. If the host cannot be reached, or already has as many jobs as it allows, Open
// keeps trying until the connect timeout has passed.
func (h *Host) Open(ctx context.Context) (conn io.ReadWriteCloser, err error) {
	if h.serve != nil {
		ours, theirs := link.Pipe()
		go h.serve(theirs)
		return ours, nil
	}
	err = h.retryUntilReady(ctx, func(ctx context.Context) (err error) {
		endpoint := h.Endpoint
		if endpoint.Token, err = tokenFor(ctx, h.named); err == nil {
			conn, err = endpoint.Connect(ctx)
		}
		return err
	})
	return conn, err
}

// retryUntilReady calls try again for as long as it fails with [link.ErrNotYet], until the connect timeout has passed.
// It adds the host's address, and any advice, to the error that it returns.
func (h *Host) retryUntilReady(ctx context.Context, try func(context.Context) error) error {
	// Even with a timeout of zero, the first try needs some time.
	ctx, cancel := context.WithTimeout(ctx, max(h.timeout, time.Second))
	defer cancel()
	err := try(ctx)
	for tries := 1; errors.Is(err, link.ErrNotYet) && ctx.Err() == nil; tries++ {
		if tries == 5 {
			h.say("waiting for plunged at %s", h.Address)
		}
		select {
		case <-ctx.Done():
		case <-time.After(200 * time.Millisecond):
			// If the deadline cuts a try short, keep the earlier error, which says more.
			if next := try(ctx); next == nil || ctx.Err() == nil {
				err = next
			}
		}
	}
	if err != nil {
		return fmt.Errorf("plunged at %s: %w%s", h.Address, err, h.fixFor(err))
	}
	return nil
}

// fixFor returns the advice to add to an error in reaching the host, or "".
func (h *Host) fixFor(err error) string {
	switch {
	case errors.Is(err, link.ErrNotYet):
		return fmt.Sprintf("; see its log, check %s, or wait longer than %s with %s", settings.HostVariable, h.timeout, settings.ConnectTimeoutVariable)
	case errors.Is(err, link.ErrToken):
		return fmt.Sprintf("; give the job one that plunged knows, in %s or else %s", settings.TokenVariable, settings.TokenFileVariable)
	case errors.Is(err, link.ErrWantsTLS), errors.Is(err, link.ErrCertificate):
		return fmt.Sprintf("; set %s to the PEM file of its certificate's authority, and use a name that the certificate has", settings.CAVariable)
	case errors.Is(err, link.ErrLacksTLS):
		return fmt.Sprintf("; give it a certificate or, if nobody else can read that network, set %s=true and no %s in the job", settings.PrivateNetworkVariable, settings.CAVariable)
	case errors.Is(err, link.ErrNotAHost):
		return fmt.Sprintf("; check %s, and run one version on both sides", settings.HostVariable)
	}
	return ""
}

// Serve makes this process a host, on a loopback port that asks for a new random token. The caller passes the returned
// address and token to child processes in their environment, where [Find] picks them up through the settings.
//
// serve is called in its own goroutine for each link, whether this process or a descendant has opened it. When ctx ends
// the port closes, but links that are already open are left for serve to close.
func Serve(ctx context.Context, version string, serve func(io.ReadWriteCloser)) (*Host, error) {
	listener, err := link.ListenOnLoopback(ctx)
	if err != nil {
		return nil, err
	}
	own := &Host{
		Endpoint:    link.Endpoint{Address: listener.Addr().String(), Token: rand.Text()},
		Description: link.Description{Protocol: link.Protocol, Revision: link.Revision, Version: version},
		serve:       serve,
	}
	mux := http.NewServeMux()
	mux.Handle("GET "+link.DescriptionPath, own.Description)
	mux.Handle(link.Path, link.Acceptor(serve))
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if link.Authorized(r, own.Token) {
				mux.ServeHTTP(w, r)
			} else {
				http.Error(w, "this needs the plunge host's token", http.StatusUnauthorized)
			}
		}),
		ReadHeaderTimeout: time.Minute,
	}
	go func() { _ = server.Serve(listener) }()
	return own, nil
}
