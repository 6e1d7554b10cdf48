// Package link defines and carries the calls between a job and its host.
//
// The job is the plunge process that runs the pulumi CLI and the providers, and has their credentials and the keys to the
// stack's secrets. The host reads and writes the store, where the stacks' state is kept, and serves as the CLI's backend. It
// is the job's own process, the `plunge run` that started the job, or the plunged server.
//
// A link is one connection, which the job opens with [Endpoint.Connect] or [Pipe]. Either side then makes calls on it, each
// on a stream of its own. After the reply, some streams stay open as a tunnel for bytes. A session is what the host keeps
// for one link, from [Hello] on. When the link closes, the host ends any update that the CLI has left unfinished.
//
// Both sides import this package, so it must know neither of them, and must not act on what it carries.
package link

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"net"
	"runtime/debug"

	"github.com/hashicorp/yamux"

	"github.com/plunge-iac/plunge/internal/limits"
	"github.com/plunge-iac/plunge/internal/refusal"
)

// MaxStreams bounds the calls and tunnels that are open on one link.
const MaxStreams = 2048

// Window is how many bytes of one stream may be sent before the other end has read them.
const Window = 4 << 20

// Link is one end of the connection.
type Link struct {
	// OnError sees each error with which this end answers a call.
	OnError func(error)
	// Admit, if set, sees the method of each call that this end has a handler for. An error from it is the answer.
	Admit func(method string) error
	// BeforeCall, if set, sees the argument of each call that this end makes. An error from it fails the call.
	BeforeCall func(argument any) error

	session  *yamux.Session
	handlers map[string]func(context.Context, net.Conn, json.RawMessage)
	// shared is set on a [Pipe].
	shared *shared
}

// New starts a link on a connection. job is true at the job's end, and false at the host's.
func New(conn io.ReadWriteCloser, job bool) (*Link, error) {
	config := yamux.DefaultConfig()
	// A job that is suspended with Ctrl-Z is not dead, so nothing here times out.
	config.EnableKeepAlive = false
	config.ConnectionWriteTimeout = math.MaxInt64
	config.StreamOpenTimeout, config.StreamCloseTimeout = 0, 0
	config.MaxStreamWindowSize = Window
	config.LogOutput, config.Logger = nil, log.New(io.Discard, "", 0)
	start := yamux.Server
	if job {
		start = yamux.Client
	}
	session, err := start(conn, config)
	end, _ := conn.(pipeEnd)
	return &Link{OnError: func(error) {}, session: session, handlers: map[string]func(context.Context, net.Conn, json.RawMessage){}, shared: end.shared}, err
}

// Close ends the connection and all its streams.
func (l *Link) Close() error { return l.session.Close() }

// Closed reports whether the connection has ended, at either end or on the way.
func (l *Link) Closed() bool { return l.session.IsClosed() }

// Serve answers the other end's calls until the connection closes. Add the handlers first.
func (l *Link) Serve(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for {
		stream, err := l.session.Accept()
		if err != nil {
			return
		}
		switch open := l.session.NumStreams(); {
		case open > 2*MaxStreams:
			// The other end does not even close the streams that it is refused.
			_ = l.Close()
		case open > MaxStreams:
			go l.refuse(stream, fmt.Errorf("the job is %w of %d calls and connections at once", limits.ErrExceeded, MaxStreams))
		default:
			go l.answer(ctx, stream)
		}
	}
}

// answer reads one call from a stream, and gives it to its handler.
func (l *Link) answer(ctx context.Context, stream net.Conn) {
	// A panic must fail only this call, since plunged serves other jobs in the same process.
	defer func() {
		if cause := recover(); cause != nil {
			l.refuse(stream, fmt.Errorf("plunge has a bug; please report this: %v\n%s", cause, debug.Stack()))
		}
	}()
	var call request[json.RawMessage]
	if err := readFrame(stream, &call); err != nil {
		l.refuse(stream, fmt.Errorf("read the call: %w", err))
	} else if handle, ok := l.handlers[call.Method]; ok {
		handle(ctx, stream, call.Argument)
	} else {
		l.refuse(stream, fmt.Errorf("the other plunge does not know %s; run one version on both sides", call.Method))
	}
}

// refuse answers a call with an error, and closes its stream.
func (l *Link) refuse(stream net.Conn, err error) {
	l.OnError(err)
	_ = writeFrame(stream, reply[None]{Error: err.Error()})
	_ = stream.Close()
}

// None is the argument or the result of a method that has none.
type None struct{}

// Method is a call that one end makes and the other handles.
type Method[Argument, Result any] string

type request[Argument any] struct {
	Method   string   `json:"method"`
	Argument Argument `json:"argument"`
}

type reply[Result any] struct {
	Result  Result         `json:"result"`
	Error   string         `json:"error,omitempty"`
	Refusal *refusal.Error `json:"refusal,omitempty"`
}

// Handle makes handle answer the other end's calls of the method. Call it before [Link.Serve].
func (m Method[Argument, Result]) Handle(l *Link, handle func(context.Context, Argument) (Result, error)) {
	m.HandleTunnel(l, func(ctx context.Context, argument Argument) (Result, func(net.Conn), error) {
		result, err := handle(ctx, argument)
		return result, nil, err
	})
}

// HandleTunnel answers the method, and then gives the stream to the function that handle returns,
// which closes it.
func (m Method[Argument, Result]) HandleTunnel(l *Link, handle func(context.Context, Argument) (Result, func(net.Conn), error)) {
	m.handle(l, func(ctx context.Context, argument Argument, stream net.Conn) (Result, func(), error) {
		result, tunnel, err := handle(ctx, argument)
		if tunnel == nil {
			return result, nil, err
		}
		return result, func() { tunnel(l.takeOver(stream)) }, err
	})
}

// handle adds the handler of a method. The stream is closed after the reply, unless the handler returns a function to go on
// with it.
func (m Method[Argument, Result]) handle(l *Link, handle func(context.Context, Argument, net.Conn) (Result, func(), error)) {
	l.handlers[string(m)] = func(ctx context.Context, stream net.Conn, encoded json.RawMessage) {
		var argument Argument
		var answer reply[Result]
		var tunnel func()
		var err error
		if l.Admit != nil {
			err = l.Admit(string(m))
		}
		if err == nil {
			err = json.Unmarshal(encoded, &argument)
		}
		if err == nil {
			answer.Result, tunnel, err = handle(ctx, argument, stream)
		}
		if err != nil {
			l.OnError(err)
			answer.Error = err.Error()
			answer.Refusal, _ = errors.AsType[*refusal.Error](err)
		}
		// If the write fails the stream is dead, which the tunnel finds out by itself.
		_ = writeFrame(stream, answer)
		if tunnel == nil {
			_ = stream.Close()
			return
		}
		tunnel()
	}
}

// Call calls the method at the other end, and waits for the result. A [refusal.Error] keeps its type on the way back. Any
// other error of the handler's arrives as text only.
func (m Method[Argument, Result]) Call(ctx context.Context, l *Link, argument Argument) (Result, error) {
	result, stream, err := m.Tunnel(ctx, l, argument)
	if err == nil {
		_ = stream.Close()
	}
	return result, err
}

// Tunnel calls the method, and returns its stream too. ctx covers only the call.
func (m Method[Argument, Result]) Tunnel(ctx context.Context, l *Link, argument Argument) (Result, net.Conn, error) {
	result, stream, err := m.call(ctx, l, argument, func(net.Conn) {})
	if err != nil {
		return result, nil, err
	}
	return result, l.takeOver(stream), nil
}

// call makes a call, and returns its stream still open. opened is given the stream before the request is sent.
func (m Method[Argument, Result]) call(ctx context.Context, l *Link, argument Argument, opened func(net.Conn)) (Result, net.Conn, error) {
	var answer reply[Result]
	if l.BeforeCall != nil {
		if err := l.BeforeCall(argument); err != nil {
			return answer.Result, nil, err
		}
	}
	stream, err := l.session.Open()
	if err != nil {
		return answer.Result, nil, lost(err)
	}
	opened(stream)
	stop := context.AfterFunc(ctx, func() { _ = stream.SetDeadline(longAgo) })
	if err = writeFrame(stream, request[Argument]{string(m), argument}); err == nil {
		err = readFrame(stream, &answer)
	}
	switch {
	case !stop():
		err = ctx.Err()
	case errors.Is(err, limits.ErrExceeded):
		err = fmt.Errorf("the %s call: %w", m, err)
	case err != nil:
		err = lost(err)
	case answer.Refusal != nil:
		err = answer.Refusal
	case answer.Error != "":
		err = errors.New(answer.Error)
	default:
		return answer.Result, stream, nil
	}
	_ = stream.Close()
	return answer.Result, nil, err
}

// ErrLost is in the error of each call on a link that has ended.
var ErrLost = errors.New("the connection to the plunge process that has the store was lost")

func lost(err error) error { return fmt.Errorf("%w: %w", ErrLost, err) }

// writeFrame writes a value as JSON after its length, so that the reader takes none of the bytes of a tunnel that follows.
func writeFrame(w io.Writer, value any) error {
	body, err := json.Marshal(value)
	if err == nil {
		// The other end would stop reading a frame that is too large, and leave this write waiting.
		err = limits.Check(body)
	}
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint64(nil, uint64(len(body))), body...))
	return err
}

func readFrame(r io.Reader, value any) error {
	var length uint64
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return err
	}
	body, err := limits.Read(r, int64(min(length, math.MaxInt64)))
	if err != nil {
		return err
	}
	return json.Unmarshal(body, value)
}
