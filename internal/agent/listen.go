package agent

import (
	"context"
	"net"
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
	listener, err := Listen(ctx)
	return privateListener{listener}, err
}

type privateListener struct{ net.Listener }

func (l privateListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || fromOurUser(conn) {
			return conn, err
		}
		_ = conn.Close()
	}
}
