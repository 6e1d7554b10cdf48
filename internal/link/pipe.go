package link

import (
	"context"
	"io"
	"net"
	"sync"

	"github.com/hashicorp/yamux"
	"google.golang.org/grpc"
)

// The engine makes many of its provider calls one at a time, so each hop on their way adds to the run. Where
// the job is its own host, a connection that would be spliced to a stream is handed to the other end instead.

// pipeEnd is one end of a connection within a process.
type pipeEnd struct {
	net.Conn
	shared *shared
}

// shared is what the two ends of a [Pipe] have in common.
type shared struct {
	// handed holds, by the stream's ID, each connection that is on its way to the other end.
	handed      sync.Map
	interceptor grpc.UnaryClientInterceptor
}

// InProcess reports whether the other end is in this process.
func (l *Link) InProcess() bool { return l.shared != nil }

// ShareInterceptor has a host in this process make its provider calls through the job's interceptor, so that the job sees
// them without a proxy. Call it before [Hello].
func (l *Link) ShareInterceptor(interceptor grpc.UnaryClientInterceptor) {
	if l.InProcess() {
		l.shared.interceptor = interceptor
	}
}

// SharedInterceptor returns what the job has given to [Link.ShareInterceptor], or nil.
func (l *Link) SharedInterceptor() grpc.UnaryClientInterceptor {
	if l.InProcess() {
		return l.shared.interceptor
	}
	return nil
}

// Pipe returns both ends of an in-memory connection, for a job and a host that are in one process.
func Pipe() (job, host io.ReadWriteCloser) {
	a, b := net.Pipe()
	both := &shared{}
	return pipeEnd{a, both}, pipeEnd{b, both}
}

func idOf(stream net.Conn) uint32 { return stream.(*yamux.Stream).StreamID() }

// handOver leaves a connection for the other end to take in place of a stream, if that end is in this process, and reports
// whether it is. Call it before writing the frame that makes the other end look.
func (l *Link) handOver(stream, conn net.Conn) bool {
	if l.InProcess() {
		l.shared.handed.Store(idOf(stream), conn)
	}
	return l.InProcess()
}

// takeOver returns the connection that the other end has handed over in place of a stream, or else the stream itself.
func (l *Link) takeOver(stream net.Conn) net.Conn {
	if l.InProcess() {
		if conn, ok := l.shared.handed.LoadAndDelete(idOf(stream)); ok {
			_ = stream.Close()
			return conn.(net.Conn)
		}
	}
	return stream
}

// Carry calls the method, and connects conn to the handler's end of the tunnel. It closes conn if the call fails.
func (m Method[Argument, Result]) Carry(ctx context.Context, l *Link, argument Argument, conn net.Conn) {
	var handed bool
	_, stream, err := m.call(ctx, l, argument, func(stream net.Conn) { handed = l.handOver(stream, conn) })
	switch {
	case err != nil:
		_ = conn.Close()
	case handed:
		_ = stream.Close()
	default:
		Splice(conn, stream)
	}
}

// HandleDial answers the method with a tunnel to the connection that dial opens.
func HandleDial[Argument any](m Method[Argument, None], l *Link, dial func(context.Context, Argument) (net.Conn, error)) {
	m.handle(l, func(ctx context.Context, argument Argument, stream net.Conn) (None, func(), error) {
		conn, err := dial(ctx, argument)
		if err != nil || l.handOver(stream, conn) {
			return None{}, nil, err
		}
		return None{}, func() { Splice(conn, stream) }, nil
	})
}
