package agent

import (
	"context"
	"net"
	"sync"
)

// Listen opens a loopback port until ctx ends. Whatever serves it must ask for a token.
func Listen(ctx context.Context) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err == nil {
		context.AfterFunc(ctx, func() { _ = listener.Close() })
	}
	return listener, err
}

// listenPrivately is [Listen] for a caller that sends no token: it turns away other users' connections.
func listenPrivately(ctx context.Context) (net.Listener, error) {
	if err := canCheckPeers(); err != nil {
		return nil, err
	}
	listener, err := Listen(ctx)
	return &privateListener{Listener: listener, notify: Notify}, err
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
		l.told.Do(func() { _ = l.notify("warning: a connection to a provider's port was turned away: " + err.Error()) })
		_ = conn.Close()
	}
}
