package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/plunge-iac/plunge/internal/access"
	"github.com/plunge-iac/plunge/internal/grants"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeurl"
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
	shuttingDown = rejection{"Draining", http.StatusServiceUnavailable, "it is shutting down, and takes no new run"}
	full         = rejection{"TooManyRuns", http.StatusTooManyRequests, fmt.Sprintf("it is at its limit of %d runs at once", MaxLinks)}
)

// privateRoute is a route that needs a token, with the level that it needs.
type privateRoute struct {
	needs access.Level
	serve func(http.ResponseWriter, *http.Request, grants.Grant)
}

// privateRoutes returns them by their patterns. Cancelling serving closes the links.
func (d *Daemon) privateRoutes(serving context.Context) map[string]privateRoute {
	return map[string]privateRoute{
		"GET " + link.Path: {access.Outputs, func(w http.ResponseWriter, r *http.Request, grant grants.Grant) { d.serveLink(serving, w, r, grant) }},
		"GET " + link.DescriptionPath: {access.Outputs, func(w http.ResponseWriter, r *http.Request, _ grants.Grant) {
			urls := d.stores.urls()
			link.Description{Protocol: link.Protocol, Revision: link.Revision, Version: d.config.Version, Store: urls[0], OtherStores: urls[1:]}.ServeHTTP(w, r)
		}},
		// `plunge doctor` asks the daemon to check the stores, since the job has no credentials for them.
		"POST " + link.ExaminePath: {access.Preview, func(w http.ResponseWriter, _ *http.Request, grant grants.Grant) {
			var checks []storeurl.Check
			for _, store := range d.stores {
				if grant.AllowsStore(store.url) {
					checks = append(checks, store.examine(serving, len(d.stores) > 1)...)
				}
			}
			// A failed write means that the job has gone.
			_ = json.NewEncoder(w).Encode(checks)
		}},
		"GET /metrics": {access.Outputs, func(w http.ResponseWriter, r *http.Request, _ grants.Grant) { d.metrics.handler.ServeHTTP(w, r) }},
	}
}

// admit returns the grant for a request's token. If there is none, it answers the request and reports false.
func (d *Daemon) admit(w http.ResponseWriter, r *http.Request) (_ grants.Grant, isAdmitted bool) {
	grant, err := d.gate.Admit(r.Context(), link.TokenOf(r))
	switch {
	case errors.Is(err, grants.ErrIssuerDown):
		d.reject(w, r, rejection{"IssuerUnreachable", http.StatusFailedDependency, err.Error()})
	case errors.Is(err, grants.ErrNoGrant):
		d.reject(w, r, rejection{"Unauthorized", http.StatusForbidden, err.Error()})
	case err != nil:
		d.reject(w, r, rejection{"Unauthorized", http.StatusUnauthorized, err.Error()})
	}
	grant.Rights.Within = d.config.Allowed
	return grant, err == nil
}

// routes returns the daemon's HTTP handler. Every path but the two health checks needs a token.
func (d *Daemon) routes(serving context.Context) http.Handler {
	public := http.NewServeMux()
	public.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	public.HandleFunc("GET "+ReadyPath, func(w http.ResponseWriter, _ *http.Request) {
		if d.isDraining() {
			http.Error(w, shuttingDown.text, shuttingDown.status)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	for pattern, route := range d.privateRoutes(serving) {
		public.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			grant, isAdmitted := d.admit(w, r)
			if !isAdmitted {
				return
			}
			if refused, ok := errors.AsType[*refusal.Error](grant.Rights.Check(route.needs, "this command")); ok {
				d.reject(w, r, rejection{string(refused.Name), http.StatusForbidden, refused.Cause + ". " + refused.Fix})
				return
			}
			route.serve(w, r, grant)
		})
	}
	public.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if _, isAdmitted := d.admit(w, r); isAdmitted {
			http.NotFound(w, r)
		}
	})
	return public
}

// serveLink turns the request's connection into a link, and has package host serve it until the job closes it or serving is
// cancelled.
func (d *Daemon) serveLink(serving context.Context, w http.ResponseWriter, r *http.Request, grant grants.Grant) {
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
		d.host.Serve(context.WithoutCancel(serving), conn, d.newOverseer(r.RemoteAddr, grant))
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
