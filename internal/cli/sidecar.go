package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"
	"time"

	"github.com/plunge-iac/plunge/internal/link"
)

// This file finds the host that a job's environment names: a plunged, or the `plunge run` above it.

const (
	caVariable             = "PLUNGE_TLS_CA"
	connectTimeoutVariable = "PLUNGE_CONNECT_TIMEOUT"
	defaultConnectTimeout  = 30 * time.Second
)

// contact is a host, and what it says of itself.
type contact struct {
	link.Endpoint
	link.Description
	patience time.Duration
	// serve is set if the host is this process, and so needs no socket between.
	serve func(io.ReadWriteCloser)
}

// servedStore is the store of a plunged, or "" where the job chooses its own.
func (c *contact) servedStore() string {
	if c == nil {
		return ""
	}
	return c.Store
}

// findHost returns nil if the environment names none. It waits for one that is still starting.
func findHost(ctx context.Context) (c *contact, err error) {
	c = &contact{Endpoint: link.Endpoint{Address: strings.TrimSpace(os.Getenv(hostVariable))}}
	if c.Address == "" {
		return nil, nil
	}
	if host, port, err := net.SplitHostPort(c.Address); err != nil || host == "" || port == "" || strings.ContainsAny(c.Address, "/@?# ") {
		return nil, fmt.Errorf("%s is no host:port; set it to plunged's address, such as 127.0.0.1:7420", hostVariable)
	}
	inVariable, file := strings.TrimSpace(os.Getenv(tokenVariable)), os.Getenv(tokenFileVariable)
	if inVariable == "" && file == "" {
		return nil, fmt.Errorf("%s names a plunged, and the job has no token for it; set %s or %s", hostVariable, tokenFileVariable, tokenVariable)
	}
	if c.patience, err = durationVariable(connectTimeoutVariable, defaultConnectTimeout); err != nil {
		return nil, err
	}
	if c.TLS, err = clientTLS(c.Address); err != nil {
		return nil, err
	}
	err = c.patiently(ctx, func(ctx context.Context) (err error) {
		// The daemon makes the file as it starts.
		if c.Token, err = readToken(inVariable, file); errors.Is(err, fs.ErrNotExist) || errors.Is(err, errEmpty) {
			return fmt.Errorf("%w (%w)", link.ErrNotYet, err)
		} else if err == nil {
			c.Description, err = c.Describe(ctx)
		}
		return err
	})
	if err == nil && (c.Protocol != link.Protocol || c.Revision != link.Revision) {
		err = link.Mismatch(fmt.Sprintf("this plunge is %s; plunged at %s, which is %s,", buildVersion(), c.Address, c.Version))
	}
	return c, err
}

// clientTLS is nil only where the token may travel in the clear.
func clientTLS(address string) (*tls.Config, error) {
	private, err := boolVariable(privateNetworkVariable, false)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if file := os.Getenv(caVariable); file != "" {
		pem, err := readText(file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", caVariable, err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s names %s, which holds no PEM certificate", caVariable, file)
		}
	} else if private || link.IsLoopback(address) {
		return nil, nil
	}
	return config, nil
}

// connect opens a link, waiting for a place if the host is full.
func (c *contact) connect(ctx context.Context) (conn io.ReadWriteCloser, err error) {
	if c.serve != nil {
		ours, theirs := link.Pipe()
		go c.serve(theirs)
		return ours, nil
	}
	err = c.patiently(ctx, func(ctx context.Context) (err error) {
		conn, err = c.Connect(ctx)
		return err
	})
	return conn, err
}

// patiently tries until the host is ready, or the time is up.
func (c *contact) patiently(ctx context.Context, try func(context.Context) error) error {
	// Even with no patience, one try needs its time.
	ctx, cancel := context.WithTimeout(ctx, max(c.patience, time.Second))
	defer cancel()
	err := try(ctx)
	for tries := 1; errors.Is(err, link.ErrNotYet) && ctx.Err() == nil; tries++ {
		if tries == 5 {
			say("waiting for plunged at %s", c.Address)
		}
		select {
		case <-ctx.Done():
		case <-time.After(200 * time.Millisecond):
			// A try that the deadline has cut short says less than the one before it.
			if next := try(ctx); next == nil || ctx.Err() == nil {
				err = next
			}
		}
	}
	if err != nil {
		return fmt.Errorf("plunged at %s: %w%s", c.Address, err, c.fixFor(err))
	}
	return nil
}

func (c *contact) fixFor(err error) string {
	switch {
	case errors.Is(err, link.ErrNotYet):
		return fmt.Sprintf("; see its log, check %s, or wait longer than %s with %s", hostVariable, c.patience, connectTimeoutVariable)
	case errors.Is(err, link.ErrToken):
		return fmt.Sprintf("; give the job plunged's own, in %s or else %s", tokenVariable, tokenFileVariable)
	case errors.Is(err, link.ErrWantsTLS), errors.Is(err, link.ErrCertificate):
		return fmt.Sprintf("; set %s to the PEM file of its certificate's authority, and use a name that the certificate has", caVariable)
	case errors.Is(err, link.ErrLacksTLS):
		return fmt.Sprintf("; give it a certificate or, if nobody else can read that network, set %s=true and no %s in the job", privateNetworkVariable, caVariable)
	case errors.Is(err, link.ErrNoHost):
		return fmt.Sprintf("; check %s, and run one version on both sides", hostVariable)
	}
	return ""
}

// errorWithResults is the error of a run that still had results in hand, and what the user is told of those.
type errorWithResults struct {
	cause   error
	results string
}

func (e errorWithResults) Error() string { return e.cause.Error() + "\n" + e.results }

// explainLoss adds to a lost link what it means for the stack.
func (c *contact) explainLoss(err error) error {
	if both, ok := errors.AsType[errorWithResults](err); ok {
		return errorWithResults{c.explainLoss(both.cause), both.results}
	}
	if !errors.Is(err, link.ErrLost) {
		return err
	}
	return fmt.Errorf("%w\nThe host at %s has stopped, or cannot be reached, so no further provider call was started. "+ //nolint:staticcheck // these are sentences
		"Run the command again when it is back.", err, c.Address)
}
