package rig

import (
	"bytes"
	"crypto/tls"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Fault stands between a request and the server, to which it may pass the request on.
type Fault func(w http.ResponseWriter, r *http.Request, pass http.Handler)

// Proxy is a loopback proxy for one of the rig's servers. It notes each request, and has faults.
type Proxy struct {
	URL string

	mu       sync.Mutex
	fault    Fault
	requests []*http.Request
}

// NewProxy starts a proxy, with TLS if the server has HTTPS.
func NewProxy(t testing.TB, server string) *Proxy {
	t.Helper()
	target, err := url.Parse(server)
	require.NoError(t, err)
	p := &Proxy{}
	if target.Scheme == "postgres" {
		p.URL = "postgres://" + p.relayPostgres(t, target.Host)
		return p
	}
	quiet := log.New(io.Discard, "", 0)
	pass := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			// A signature covers it.
			r.Out.Host = r.In.Host
		},
		Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, MaxIdleConnsPerHost: 64, DisableCompression: true},
		ErrorLog:  quiet,
	}
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		p.serve(w, r, pass)
	}))
	if front.Config.ErrorLog = quiet; target.Scheme == "https" {
		front.StartTLS()
	} else {
		front.Start()
	}
	t.Cleanup(front.Close)
	p.URL = front.URL
	return p
}

// serve notes a request, and gives it to the fault, or to pass if there is none.
func (p *Proxy) serve(w http.ResponseWriter, r *http.Request, pass http.Handler) {
	p.mu.Lock()
	fault := p.fault
	p.requests = append(p.requests, &http.Request{Method: r.Method, URL: r.URL, Header: r.Header.Clone()})
	p.mu.Unlock()
	if fault == nil {
		pass.ServeHTTP(w, r)
	} else {
		fault(w, r, pass)
	}
}

// Set puts a fault in the way of each request from now on. nil takes it out.
func (p *Proxy) Set(fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = fault
}

// Take returns the requests since it was last called, without their bodies.
func (p *Proxy) Take() (requests []*http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	requests, p.requests = p.requests, nil
	return requests
}

// Writes keeps those requests that could change something.
func Writes(requests []*http.Request) []*http.Request {
	return slices.DeleteFunc(slices.Clone(requests), func(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead })
}

// Reset drops a request's connection.
func Reset(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

// Answer answers in the server's place.
func Answer(status int, body string) Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// S3Error answers as S3 does.
func S3Error(status int, code string) Fault {
	return Answer(status, "<Error><Code>"+code+"</Code><Message>from the proxy</Message></Error>")
}

// Landed lets the server carry a request out, and has the fault answer it.
func Landed(fault Fault) Fault {
	return func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		pass.ServeHTTP(httptest.NewRecorder(), r)
		fault(w, r, pass)
	}
}

func cutShort(w http.ResponseWriter, r *http.Request, pass http.Handler) {
	whole := httptest.NewRecorder()
	pass.ServeHTTP(whole, r)
	if body := whole.Body.Bytes(); len(body) > 0 {
		maps.Copy(w.Header(), whole.Header())
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.WriteHeader(whole.Code)
		_, _ = w.Write(body[:len(body)/2])
		_ = http.NewResponseController(w).Flush()
	}
	Reset(w, r, pass)
}

// Flaky fails one in three requests of each method, with each kind of fault in turn. done reports whether
// every kind has hit a read, a write and a delete.
func Flaky() (fault Fault, done func() bool) {
	kinds := []Fault{
		Landed(Reset), Answer(http.StatusTooManyRequests, ""), Landed(Answer(http.StatusBadGateway, "")),
		Answer(http.StatusServiceUnavailable, ""), Reset, cutShort, Answer(http.StatusInternalServerError, ""),
	}
	const oneIn = 3
	var mu sync.Mutex
	counts := map[string]int{}
	fault = func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		mu.Lock()
		counts[r.Method]++
		n := counts[r.Method]
		mu.Unlock()
		if n%oneIn == 0 {
			kinds[(n/oneIn-1)%len(kinds)](w, r, pass)
		} else {
			pass.ServeHTTP(w, r)
		}
	}
	return fault, func() bool {
		mu.Lock()
		defer mu.Unlock()
		return min(counts[http.MethodGet], max(counts[http.MethodPut], counts[http.MethodPost]), counts[http.MethodDelete]) >= oneIn*len(kinds)
	}
}
