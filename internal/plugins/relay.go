package plugins

import (
	"context"
	"net"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plunge-iac/plunge/internal/limits"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/unstored"
	"github.com/plunge-iac/plunge/proxy"
)

// A provider call goes from the engine to the host, and from the host back through the job to the provider.
// This file sees to it that a create, an update or a delete that is in flight outlives the loss of the host.

// serveDial answers the host's requests for a connection to a provider's process. The witness sees each call on it.
func (p *Providers) serveDial() {
	if p.link.InProcess() {
		// This host cannot be lost, so its calls need no proxy.
		p.link.ShareInterceptor(p.witness.Intercept)
		link.HandleDial(link.Dial, p.link, func(ctx context.Context, process link.Process) (net.Conn, error) {
			address, err := p.addressOf(process)
			if err != nil {
				return nil, err
			}
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		})
		return
	}
	link.Dial.HandleTunnel(p.link, func(_ context.Context, process link.Process) (link.None, func(net.Conn), error) {
		address, err := p.addressOf(process)
		if err != nil {
			return link.None{}, nil, err
		}
		provider, err := grpc.NewClient("passthrough:///"+address,
			grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(), grpc.WithIdleTimeout(0),
			grpc.WithStaticStreamWindowSize(link.Window), grpc.WithStaticConnWindowSize(link.Window),
			grpc.WithUnaryInterceptor(p.witness.Intercept))
		if err != nil {
			return link.None{}, nil, err
		}
		return link.None{}, func(host net.Conn) { p.relay(host, provider) }, nil
	})
}

// relay passes the host's calls on to a provider, over a connection that is the job's own.
func (p *Providers) relay(host net.Conn, provider *grpc.ClientConn) {
	defer provider.Close()
	serveOne(p.ctx, host, proxy.NewServer(provider, proxy.Options{MaxMessage: limits.Size, Hooks: []proxy.Hook{
		proxy.On(rpc.ResourceProvider_Create_FullMethodName, runToCompletion[rpc.CreateRequest, rpc.CreateResponse]),
		proxy.On(rpc.ResourceProvider_Update_FullMethodName, runToCompletion[rpc.UpdateRequest, rpc.UpdateResponse]),
		proxy.On(rpc.ResourceProvider_Delete_FullMethodName, runToCompletion[rpc.DeleteRequest, emptypb.Empty]),
	}}))
	if p.ctx.Err() == nil {
		p.witness.AwaitCalls()
	}
}

// runToCompletion lets a call go on when its caller has gone. An engine that wants it to stop calls the provider's Cancel.
func runToCompletion[Request, Response any](ctx context.Context, request *Request, next proxy.Next[Request, Response]) (*Response, error) {
	return next(context.WithoutCancel(ctx), request)
}

// serveEngine serves one connection that the engine has made to a provider.
func (p *Providers) serveEngine(ctx context.Context, plugin link.Plugin, engine net.Conn) {
	switch {
	case p.link.Closed():
		serveOne(ctx, engine, proxy.NewServer(nil, proxy.Options{Admit: answerWithoutHost}))
	case p.link.InProcess():
		link.Engine.Carry(ctx, p.link, plugin, engine)
	default:
		link.Engine.Carry(ctx, p.link, plugin, closeHook{engine, func() {
			// An engine that sees its calls fail stops the providers. So if the host is lost, keep the engine's connection
			// open until the creates, updates and deletes in flight have finished.
			if p.link.Closed() {
				p.witness.AwaitCalls()
			}
		}})
	}
}

// answerWithoutHost fails each call that the engine makes after the host has been lost. Cancel is answered with
// "unimplemented", which the CLI takes for an acknowledgement. Without one it would report a bug in the provider.
func answerWithoutHost(method string) error {
	if method == rpc.ResourceProvider_Cancel_FullMethodName {
		return status.Error(codes.Unimplemented, "there is nothing to cancel")
	}
	return unstored.ErrNoHost
}

// serveOne serves one connection, until it closes or ctx ends.
func serveOne(ctx context.Context, conn net.Conn, server *grpc.Server) {
	ctx, closed := context.WithCancel(ctx)
	defer closed()
	listener := link.NewListener()
	go func() { _ = server.Serve(listener) }()
	listener.Hand(closeHook{conn, closed})
	<-ctx.Done()
	server.Stop()
}

// closeHook is a connection that calls a function before it closes.
type closeHook struct {
	net.Conn
	beforeClose func()
}

func (c closeHook) Close() error {
	c.beforeClose()
	return c.Conn.Close()
}
