package agent

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/providerstub"
)

// publicRegistry answers questions about packages and templates, as it does for a DIY backend.
var publicRegistry = url.URL{Scheme: "https", Host: "api.pulumi.com"}

// serveBackendPort opens the one HTTP port of a CLI process, and returns its URL. The CLI uses it as its backend, and those
// requests go on to the host. The providers' stubs report to it too.
func (a *agent) serveBackendPort(ctx context.Context, serveStub http.HandlerFunc) (string, error) {
	listener, err := link.ListenOnLoopback(ctx)
	if err != nil {
		return "", err
	}
	toHost := &http.Transport{
		DisableCompression: true,
		DialContext: func(dialing context.Context, _, _ string) (net.Conn, error) {
			if err := a.greeting.awaitSuccess(ctx); err != nil {
				return nil, err
			}
			_, tunnel, err := link.Backend.Tunnel(dialing, a.link, link.None{})
			return tunnel, err
		},
	}
	mux := http.NewServeMux()
	mux.Handle("POST "+providerstub.Route, serveStub)
	mux.Handle("GET /api/registry/", forwardTo(&publicRegistry, http.DefaultTransport))
	mux.Handle("/", forwardTo(&url.URL{Scheme: "http", Host: "plunge"}, a.witness.Transport(toHost)))
	server := &http.Server{
		ReadHeaderTimeout: time.Hour,
		ErrorLog:          log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if link.Authorized(r, a.token) {
				mux.ServeHTTP(w, r)
			} else {
				writeError(w, http.StatusUnauthorized, "this port is for one Pulumi process, and needs its token")
			}
		}),
	}
	go func() { _ = server.Serve(listener) }()
	return "http://" + listener.Addr().String(), nil
}

// forwardTo returns a handler that passes requests on to target, without the port's token.
func forwardTo(target *url.URL, transport http.RoundTripper) http.Handler {
	return &httputil.ReverseProxy{
		Transport: transport,
		ErrorLog:  log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Authorization")
		},
		// Not a 5xx, which the CLI would retry for minutes.
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			writeError(w, http.StatusFailedDependency, err.Error())
		},
	}
}

// writeError answers with an error in the form that the CLI expects of Pulumi Cloud.
func writeError(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(apitype.ErrorResponse{Code: status, Message: message})
}
