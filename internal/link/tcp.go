package link

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"time"
)

// SilenceLimit is how long the other machine may fail to answer before its links count as closed.
// The kernel answers for a job that is only suspended.
const SilenceLimit = time.Minute

var keepAlive = net.KeepAliveConfig{Enable: true, Idle: SilenceLimit / 4, Interval: SilenceLimit / 4, Count: 3}

// IsLoopback reports whether host:port is sure to be on this machine. No name but localhost is.
func IsLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// Listen opens a port whose connections end when the other machine vanishes.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	return (&net.ListenConfig{KeepAliveConfig: keepAlive, Control: limitSilence}).Listen(ctx, "tcp", address)
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	return (&net.Dialer{KeepAliveConfig: keepAlive, Control: limitSilence}).DialContext(ctx, network, address)
}

// limitSilence closes a connection whose data goes unacknowledged for too long. Keepalives do not cover that, since TCP
// sends none in the meantime.
func limitSilence(_, address string, socket syscall.RawConn) (err error) {
	if IsLoopback(address) {
		return nil
	}
	if err := socket.Control(func(fd uintptr) { err = limitRetransmission(fd) }); err != nil {
		return err
	}
	return err
}

// ListenOnLoopback opens a loopback port until ctx ends. Whatever serves it must ask for a token.
func ListenOnLoopback(ctx context.Context) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err == nil {
		context.AfterFunc(ctx, func() { _ = listener.Close() })
	}
	return listener, err
}
