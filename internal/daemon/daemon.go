// Package daemon is plunged: a host for many jobs, on one port, for one store.
//
// It checks each job's token, limits the stacks and the number of runs, keeps the log and the metrics, and drains on a
// signal. What a run may do is for package host to decide. It knows nothing of the job's side, and reads no variable.
package daemon

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/netutil"

	"github.com/plunge-iac/plunge/internal/host"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/storeurl"
)

const (
	// MaxLinks bounds the Pulumi processes that are served at once.
	MaxLinks       = 256
	maxConnections = 4 * MaxLinks
	maxHeaderBytes = 16 << 10
	// requestTime is how long a connection may take to show its token.
	requestTime = 10 * time.Second
	// stopGrace is how long an interrupted run gets to store its steps, and then a cut one to free its claims.
	stopGrace = 10 * time.Second
)

// Config is what a daemon is started with.
type Config struct {
	Listen       string
	Store        storeurl.URL
	StoreOptions storeurl.Options
	// Waivers lists the bucket's settings that the daemon goes on without. No job can add to it.
	Waivers string
	Token   string
	// Certificate is nil for plain text.
	Certificate *tls.Certificate
	Allowed     Stacks
	Version     string
	Log         *slog.Logger
}

// Daemon is a running plunged.
type Daemon struct {
	config   Config
	store    *store
	host     *host.Host
	metrics  *metrics
	listener net.Listener
	server   *http.Server
	// closeLinks closes every link.
	closeLinks context.CancelFunc

	mu       sync.Mutex
	draining bool
	links    int
	// idle is closed when the daemon is draining and has no link left.
	idle chan struct{}
}

// Start checks the store, and then takes jobs until [Daemon.Stop]. ctx covers only the start.
func Start(ctx context.Context, config Config) (*Daemon, error) {
	store, warnings, err := openStore(ctx, config)
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		config.Log.Warn("store", "warning", warning)
	}
	listener, err := link.Listen(ctx, config.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	listener = netutil.LimitListener(listener, maxConnections)
	if config.Certificate != nil {
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{*config.Certificate}, MinVersion: tls.VersionTLS12})
	}
	serving, closeLinks := context.WithCancel(context.WithoutCancel(ctx))
	d := &Daemon{config: config, store: store, host: host.New(store.open), metrics: newMetrics(config.Version), listener: listener, closeLinks: closeLinks, idle: make(chan struct{})}
	d.server = &http.Server{
		Handler:        d.routes(serving),
		ReadTimeout:    requestTime,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(config.Log.Handler(), slog.LevelWarn),
	}
	go func() { _ = d.server.Serve(listener) }()
	config.Log.Info("listening", "address", d.Address(), "store", store.url.String(), "tls", config.Certificate != nil,
		"allowStack", strings.Join(config.Allowed, ","), "version", config.Version)
	return d, nil
}

// Address is the host:port that the daemon listens on.
func (d *Daemon) Address() string { return d.listener.Addr().String() }

// Stop takes no new run, and lets those that are under way end within drain. What is left then is interrupted,
// so that the steps in flight can still be stored, and at last cut off. The end of ctx skips to that.
func (d *Daemon) Stop(ctx context.Context, drain time.Duration) {
	log := d.config.Log
	log.Info("draining", "runs", d.beginDrain(), "drain", drain.String())
	if !d.awaitIdle(ctx, drain) {
		log.Warn("interrupting the runs that are left")
		d.host.Signal(ctx, int(syscall.SIGINT))
		if !d.awaitIdle(ctx, stopGrace) {
			log.Warn("cutting off the runs that are left")
		}
	}
	d.closeLinks()
	if !d.awaitIdle(context.WithoutCancel(ctx), stopGrace) {
		log.Warn("some claims could not be freed; their leases will run out")
	}
	_ = d.server.Close()
	log.Info("stopped")
}

// awaitIdle waits up to limit for the last link to close, and reports whether it has.
func (d *Daemon) awaitIdle(ctx context.Context, limit time.Duration) bool {
	select {
	case <-d.idle:
	case <-ctx.Done():
	case <-time.After(limit):
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.links == 0
}

// beginDrain stops the daemon from taking new links, and returns how many are open.
func (d *Daemon) beginDrain() (links int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.draining && d.links == 0 {
		close(d.idle)
	}
	d.draining = true
	return d.links
}

func (d *Daemon) isDraining() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.draining
}

// enter takes a place for one link, or says why there is none.
func (d *Daemon) enter() *rejection {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.draining:
		return &shuttingDown
	case d.links == MaxLinks:
		return &full
	}
	d.links++
	return nil
}

func (d *Daemon) leave() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.links--; d.links == 0 && d.draining {
		close(d.idle)
	}
}
