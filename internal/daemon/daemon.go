// Package daemon is the plunged server, which holds the credentials of its state stores and serves them to jobs that have none.
//
// A job is the plunge process, usually in CI, that runs the pulumi CLI and the providers. It opens one connection, called a link,
// for each CLI process, or for a plunge command that runs no CLI. The log and the metrics call each link a run.
//
// This package checks the job's token, limits the number of links, and hands each one to package host, with what its grant
// allows. It also keeps the log and the metrics, and lets the runs finish at shutdown. It must not know what a run may do to a stack,
// which is for package host to decide, or how a job runs Pulumi. It reads no flag or environment variable: the caller puts those
// in [Options].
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

	"github.com/plunge-iac/plunge/internal/access"
	"github.com/plunge-iac/plunge/internal/grants"
	"github.com/plunge-iac/plunge/internal/host"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/storeurl"
)

const (
	// MaxLinks is how many links, and so how many runs, are served at once.
	MaxLinks       = 256
	maxConnections = 4 * MaxLinks
	maxHeaderBytes = 16 << 10
	// requestTime is how long a client may take to send its HTTP request, which carries the token.
	requestTime = 10 * time.Second
	// stopGrace limits each of the last two waits in [Daemon.Stop]: for interrupted runs to store the steps in flight, and then
	// for disconnected runs to free their claims. A claim keeps other runs off a resource until it is freed or its lease expires.
	stopGrace = 10 * time.Second
)

// Config is what a daemon is started with.
type Config struct {
	Listen string
	// Stores has the main store, and then those that a job has to name.
	Stores       []storeurl.URL
	StoreOptions storeurl.Options
	// Waivers is the value of PLUNGE_ALLOW_INSECURE. It names the required bucket settings that the store may lack. No job can
	// add to it.
	Waivers string
	// Grants say who may do what. The single token of --token-file is one of them.
	Grants []grants.Grant
	// Certificate is nil for plain text.
	Certificate *tls.Certificate
	// Allowed, unless it is empty, limits every grant to these stacks.
	Allowed access.Stacks
	Version string
	Log     *slog.Logger
}

// Daemon is a running plunged.
type Daemon struct {
	config   Config
	stores   servedStores
	gate     *grants.Gate
	host     *host.Host
	metrics  *metrics
	listener net.Listener
	server   *http.Server
	// closeLinks closes the connection of every link, which ends its run.
	closeLinks context.CancelFunc

	mu       sync.Mutex
	draining bool
	links    int
	// idle is closed when the daemon is draining and has no link left.
	idle chan struct{}
}

// Start checks the stores, and then takes jobs until [Daemon.Stop]. ctx covers only the start.
func Start(ctx context.Context, config Config) (*Daemon, error) {
	var stores servedStores
	for _, url := range config.Stores {
		store, warnings, err := openStore(ctx, config, url)
		if err != nil {
			return nil, err
		}
		for _, warning := range warnings {
			config.Log.Warn("store", "warning", warning)
		}
		stores = append(stores, store)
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
	d := &Daemon{
		config: config, stores: stores, gate: grants.NewGate(config.Grants), host: host.New(stores.open), metrics: newMetrics(config.Version),
		listener: listener, closeLinks: closeLinks, idle: make(chan struct{}),
	}
	d.server = &http.Server{
		Handler:        d.routes(serving),
		ReadTimeout:    requestTime,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(config.Log.Handler(), slog.LevelWarn),
	}
	go func() { _ = d.server.Serve(listener) }()
	config.Log.Info("listening", "address", d.Address(), "store", stores[0].url.String(), "otherStores", stores.urls()[1:], "grants", len(config.Grants), "tls", config.Certificate != nil,
		"allowStack", strings.Join(config.Allowed, ","), "version", config.Version)
	return d, nil
}

// Address is the host:port that the daemon listens on.
func (d *Daemon) Address() string { return d.listener.Addr().String() }

// Stop shuts the daemon down in three stages. First it refuses new runs, and waits up to drain for those under way to end. Then it
// has each remaining job send SIGINT to its pulumi CLI, and waits for the steps in flight to be stored. Last it closes the links
// that are still open, and waits for their claims to be freed. Cancelling ctx ends the first two waits, but not the last.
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
		log.Warn("some reservations could not be ended; their leases will run out")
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

// enter counts one more open link, or returns why the daemon cannot take it. After a nil result the caller must call leave.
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
