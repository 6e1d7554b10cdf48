package remote

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// pipes is a listener in memory.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { close(p); return nil }

func (pipes) Addr() net.Addr { return &net.TCPAddr{} }

// lossy drops what is written to it once it is dead, as a gateway does that has forgotten a connection.
type lossy struct {
	net.Conn
	dead atomic.Bool
}

func (l *lossy) Write(data []byte) (int, error) {
	if l.dead.Load() {
		return len(data), nil
	}
	return l.Conn.Write(data)
}

func TestAConnectionThatDiesInSilenceIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var protocols http.Protocols
		protocols.SetUnencryptedHTTP2(true)
		listener, server := make(pipes), &http.Server{Protocols: &protocols, Handler: http.NotFoundHandler()}
		go func() { _ = server.Serve(listener) }()
		defer server.Close()

		var last atomic.Pointer[lossy]
		transport := Transport()
		transport.Protocols, transport.Proxy = &protocols, nil
		transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			listener <- far
			last.Store(&lossy{Conn: near})
			return last.Load(), nil
		}
		tries := retrier{patience: time.Minute}
		ask := func(ctx context.Context) error {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://store.invalid", nil)
			require.NoError(t, err)
			response, err := (&http.Client{Transport: transport}).Do(request)
			if err != nil {
				return Unanswered(err)
			}
			return response.Body.Close()
		}
		require.NoError(t, tries.do(t.Context(), ask))
		synctest.Wait()
		last.Load().dead.Store(true)
		began := time.Now()
		require.NoError(t, tries.do(t.Context(), ask))
		require.Less(t, time.Since(began), 20*time.Second, "before a lease runs out")
	})
}
