package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/plunge-iac/plunge/internal/link"
)

// ReadyPath answers 200 for as long as the daemon takes new runs.
const ReadyPath = "/readyz"

// rejection is why an HTTP request was turned away before it reached package host. It is logged and counted as a refusal, by name.
type rejection struct {
	name   string
	status int
	text   string
}

var (
	unauthorized = rejection{"Unauthorized", http.StatusUnauthorized, "this needs plunged's token"}
	shuttingDown = rejection{"Draining", http.StatusServiceUnavailable, "it is shutting down, and takes no new run"}
	full         = rejection{"TooManyRuns", http.StatusTooManyRequests, fmt.Sprintf("it is at its limit of %d runs at once", MaxLinks)}
)

// routes returns the daemon's HTTP handler. Every path but the two health checks needs the token. Cancelling serving closes the
// links.
func (d *Daemon) routes(serving context.Context) http.Handler {
	private := http.NewServeMux()
	private.HandleFunc("GET "+link.Path, func(w http.ResponseWriter, r *http.Request) { d.serveLink(serving, w, r) })
	private.Handle("GET "+link.DescriptionPath, link.Description{Protocol: link.Protocol, Revision: link.Revision, Version: d.config.Version, Store: d.store.url.String()})
	// `plunge doctor` asks the daemon to check the store, since the job has no credentials for it.
	private.HandleFunc("POST "+link.ExaminePath, func(w http.ResponseWriter, _ *http.Request) {
		// A failed write means that the job has gone.
		_ = json.NewEncoder(w).Encode(d.store.url.Examine(serving, d.config.StoreOptions, d.config.Waivers))
	})
	private.Handle("GET /metrics", d.metrics.handler)

	public := http.NewServeMux()
	public.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	public.HandleFunc("GET "+ReadyPath, func(w http.ResponseWriter, _ *http.Request) {
		if d.isDraining() {
			http.Error(w, shuttingDown.text, shuttingDown.status)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	public.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if !link.Authorized(r, d.config.Token) {
			d.reject(w, r, unauthorized)
			return
		}
		private.ServeHTTP(w, r)
	})
	return public
}

// serveLink turns the request's connection into a link, and has package host serve it until the job closes it or serving is
// cancelled.
func (d *Daemon) serveLink(serving context.Context, w http.ResponseWriter, r *http.Request) {
	if why := d.enter(); why != nil {
		d.reject(w, r, *why)
		return
	}
	defer d.leave()
	d.config.Log.Debug("link opened", "peer", r.RemoteAddr)
	defer d.config.Log.Debug("link closed", "peer", r.RemoteAddr)
	link.Acceptor(func(conn io.ReadWriteCloser) {
		defer context.AfterFunc(serving, func() { _ = conn.Close() })()
		// Shutdown ends a run by closing its connection, not by cancelling its context. The engine's provider calls pass through
		// here on their way back to the providers in the job. If they were cancelled first, the engine would take them for failed,
		// and stop the providers before the job could see their results.
		d.host.Serve(context.WithoutCancel(serving), conn, d.newRunLog(r.RemoteAddr))
	}).ServeHTTP(w, r)
}

// reject turns a request away. It logs neither the path nor a header, since a mistaken client may have put a token in
// either.
func (d *Daemon) reject(w http.ResponseWriter, r *http.Request, why rejection) {
	d.metrics.refusals.WithLabelValues(why.name).Inc()
	d.config.Log.Warn("refusal", "name", why.name, "cause", why.text, "peer", r.RemoteAddr)
	w.Header().Set("Connection", "close")
	http.Error(w, why.text, why.status)
}
