package plugins

import (
	"context"
	"net"
	"sync"

	"github.com/plunge-iac/plunge/internal/console"
	"github.com/plunge-iac/plunge/internal/link"
)

// listenPrivately is [link.ListenOnLoopback] for a caller that sends no token: it turns away other users' connections.
func listenPrivately(ctx context.Context) (net.Listener, error) {
	if err := canCheckPeers(); err != nil {
		return nil, err
	}
	listener, err := link.ListenOnLoopback(ctx)
	return &privateListener{Listener: listener, notify: console.Notify}, err
}

type privateListener struct {
	net.Listener
	notify func(string) error
	// told keeps a caller that tries again from filling the screen.
	told sync.Once
}

func (l *privateListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if err = checkPeer(conn); err == nil {
			return conn, nil
		}
		l.told.Do(func() {
			_ = l.notify("warning: a connection to a provider's port was turned away: " + err.Error() +
				". It did not reach the provider. Only processes of the user who runs plunge may connect there.")
		})
		_ = conn.Close()
	}
}
