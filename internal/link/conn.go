package link

import (
	"crypto/subtle"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

const upgrade = "plunge-link"

// longAgo is a deadline that has passed. Setting it wakes a read or a write that is waiting.
var longAgo = time.Unix(1, 0)

// Authorized reports whether a request carries the token in its Authorization header. It ignores the scheme, since
// the pulumi CLI uses both "token" and "update-token".
func Authorized(r *http.Request, token string) bool {
	return token != "" && subtle.ConstantTimeCompare([]byte(TokenOf(r)), []byte(token)) == 1
}

// TokenOf returns the token that a request carries, or "".
func TokenOf(r *http.Request) string {
	_, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return given
}

// Acceptor handles [Path]: it gives serve each job's connection. The caller has checked the token.
func Acceptor(serve func(io.ReadWriteCloser)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") != upgrade {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Connection", "Upgrade")
		w.Header().Set("Upgrade", upgrade)
		w.WriteHeader(http.StatusSwitchingProtocols)
		if conn, buffered, err := http.NewResponseController(w).Hijack(); err == nil {
			// The server may have read the job's first bytes already.
			serve(struct {
				io.Reader
				io.WriteCloser
			}{buffered, conn})
		}
	})
}

// Splice copies both ways until either side ends, and closes both.
func Splice(a, b net.Conn) {
	var wg sync.WaitGroup
	for _, pair := range [][2]net.Conn{{a, b}, {b, a}} {
		wg.Go(func() {
			_, _ = io.Copy(pair[0], pair[1])
			for _, conn := range pair {
				// Closing a yamux stream ends only its writes, so it takes a deadline to stop the other copy.
				_ = conn.SetReadDeadline(longAgo)
				_ = conn.Close()
			}
		})
	}
	wg.Wait()
}

// Listener is a [net.Listener] without a port. It lets an HTTP or gRPC server serve the tunnels given to [Listener.Hand].
type Listener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

// NewListener returns a listener with no connections yet.
func NewListener() *Listener {
	return &Listener{conns: make(chan net.Conn), closed: make(chan struct{})}
}

// Hand waits for the server to accept conn, or closes it if the listener is closed.
func (l *Listener) Hand(conn net.Conn) {
	select {
	case l.conns <- conn:
	case <-l.closed:
		_ = conn.Close()
	}
}

func (l *Listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *Listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *Listener) Addr() net.Addr { return &net.UnixAddr{Name: upgrade, Net: upgrade} }
