// Package proxy relays the gRPC calls of a Pulumi engine to one provider, and lets the caller intercept some methods.
//
// It forwards messages as raw bytes, along with each call's metadata, status details and cancellation, so even a method
// that a later Pulumi adds works. Only a method with a [Hook] is decoded. The package must not know what the hooks do,
// or any message of the provider protocol.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"runtime/debug"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// Next passes a call on to the provider. A hook may call it more than once, but not concurrently, since the calls share
// the header and trailer that go back to the engine.
type Next[Request, Response any] = func(context.Context, *Request) (*Response, error)

// Hook intercepts the calls of one unary method. Make one with [On].
type Hook struct {
	method string
	serve  func(ctx context.Context, engine grpc.ServerStream, provider grpc.ClientConnInterface, options []grpc.CallOption) error
}

// On returns a hook that has handle answer the calls of a unary method. The method is given by its full gRPC name, such
// as "/pulumirpc.ResourceProvider/Create". handle may change the request and the response, or answer without calling next.
//
// Fields that the Go message types lack, such as those of a later Pulumi, are kept as long as handle passes on the
// message that it got, or a [proto.Clone] of it. PRequest is inferred; it only requires *Request to be a protocol buffer.
func On[Request, Response any, PRequest interface {
	*Request
	proto.Message
}](method string, handle func(context.Context, *Request, Next[Request, Response]) (*Response, error)) Hook {
	return Hook{method, func(ctx context.Context, engine grpc.ServerStream, provider grpc.ClientConnInterface, options []grpc.CallOption) error {
		request := new(Request)
		if err := engine.RecvMsg(PRequest(request)); err != nil {
			return err
		}
		var header, trailer metadata.MD
		response, err := handle(ctx, request, func(ctx context.Context, request *Request) (*Response, error) {
			response := new(Response)
			err := provider.Invoke(ctx, method, request, response,
				append([]grpc.CallOption{grpc.Header(&header), grpc.Trailer(&trailer)}, options...)...)
			if err != nil {
				return nil, err
			}
			return response, nil
		})
		// This trailer repeats the provider's error, which the hook may have replaced. gRPC writes it anew from the error that is returned.
		trailer.Delete("grpc-status-details-bin")
		engine.SetTrailer(trailer)
		if headerErr := engine.SetHeader(header); err == nil {
			err = headerErr
		}
		if err != nil {
			return err
		}
		return engine.SendMsg(response)
	}}
}

// Options say what the proxy does besides relaying.
type Options struct {
	// Admit, if set, is called with each call's method before anything else. If it returns an error, the engine gets
	// that, and the provider is not called.
	Admit func(method string) error
	// Hooks intercept the calls that Admit lets through. If several are for the same method, only the last is used.
	Hooks []Hook
	// MaxMessage bounds the bytes of a message in either direction, compressed or not. Zero leaves
	// that to the engine and the provider.
	MaxMessage int
}

// maxCalls bounds the calls in flight on one connection. Further ones wait.
const maxCalls = 10_000

// window is the size of the flow-control window. It is fixed, since gRPC would otherwise send a ping after each message
// to work one out.
const window = 4 << 20

// NewServer returns a server that the engine can call as it would call provider. The caller starts and stops the server,
// and closes the connection to the provider. provider may be nil if [Options.Admit] refuses every call.
func NewServer(provider grpc.ClientConnInterface, options Options) *grpc.Server {
	hooks := map[string]Hook{}
	for _, hook := range options.Hooks {
		hooks[hook.method] = hook
	}
	limit := cmp.Or(options.MaxMessage, math.MaxInt32)
	callOptions := []grpc.CallOption{grpc.ForceCodec(codec{}), grpc.MaxCallRecvMsgSize(limit)}
	return grpc.NewServer(
		grpc.ForceServerCodec(codec{}),
		grpc.MaxRecvMsgSize(limit),
		grpc.MaxConcurrentStreams(maxCalls),
		// Workers are reused, which saves growing a new goroutine's stack for each call. When all are busy, a call gets
		// a goroutine of its own.
		grpc.NumStreamWorkers(8),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		grpc.UnknownServiceHandler(func(_ any, engine grpc.ServerStream) (err error) {
			// A panic fails only this call, since the process may be serving other engines too.
			defer func() {
				if cause := recover(); cause != nil {
					err = status.Errorf(codes.Internal, "a hook has panicked: %v\n%s", cause, debug.Stack())
				}
			}()
			method, _ := grpc.MethodFromServerStream(engine)
			if options.Admit != nil {
				if err := options.Admit(method); err != nil {
					return err
				}
			}
			incoming, _ := metadata.FromIncomingContext(engine.Context())
			ctx := metadata.NewOutgoingContext(engine.Context(), incoming)
			if hook, ok := hooks[method]; ok {
				return hook.serve(ctx, engine, provider, callOptions)
			}
			return relay(ctx, method, engine, provider, callOptions)
		}),
	)
}

// relay copies one call's messages in both directions, without decoding them. It treats every method as a stream, which
// works for unary ones too.
func relay(ctx context.Context, method string, engine grpc.ServerStream, conn grpc.ClientConnInterface, options []grpc.CallOption) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	provider, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method, options...)
	if err != nil {
		return err
	}
	go func() {
		for {
			var request frame
			if err := engine.RecvMsg(&request); errors.Is(err, io.EOF) {
				_ = provider.CloseSend()
				return
			} else if err != nil {
				cancel()
				return
			}
			// If the provider has ended the call, the loop below gets its status.
			if provider.SendMsg(&request) != nil {
				return
			}
		}
	}()
	if header, err := provider.Header(); err == nil && header != nil {
		if err := engine.SendHeader(header); err != nil {
			return err
		}
	}
	for {
		var response frame
		if err := provider.RecvMsg(&response); err != nil {
			engine.SetTrailer(provider.Trailer())
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		if err := engine.SendMsg(&response); err != nil {
			return err
		}
	}
}

// frame is one message, undecoded.
type frame []byte

// codec passes frames through, and treats anything else as a protocol buffer.
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(v any) ([]byte, error) {
	switch v := v.(type) {
	case *frame:
		return *v, nil
	case proto.Message:
		return proto.Marshal(v)
	}
	return nil, status.Errorf(codes.Internal, "cannot encode a %T", v)
}

func (codec) Unmarshal(data []byte, v any) error {
	switch v := v.(type) {
	case *frame:
		*v = data
		return nil
	case proto.Message:
		return proto.Unmarshal(data, v)
	}
	return status.Errorf(codes.Internal, "cannot decode a %T", v)
}
