package host

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/intercept"
	"github.com/plunge-iac/plunge/internal/limits"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/proxy"
)

// engineConn is one connection from the engine. It is not an instance: gRPC closes a connection that
// has been idle for half an hour, and opens another for the next call.
type engineConn struct {
	job    *job
	plugin link.Plugin
	// jobCtx bounds the processes that the connection starts.
	jobCtx context.Context

	mu       sync.Mutex
	instance *instance
}

func (j *job) serveEngine(ctx context.Context, plugin link.Plugin, engine net.Conn) {
	c := &engineConn{job: j, plugin: plugin, jobCtx: ctx}
	server := proxy.NewServer(c, proxy.Options{Admit: c.admit, Hooks: c.hooks(), MaxMessage: limits.Size})
	listener := link.NewListener()
	go func() { _ = server.Serve(listener) }()
	watched := &watchedConn{Conn: engine, closed: make(chan struct{})}
	listener.Hand(watched)
	select {
	case <-watched.closed:
	case <-ctx.Done():
	}
	server.Stop()
	if i := c.current(); i != nil {
		j.release(i)
	}
}

func (c *engineConn) hooks() []proxy.Hook {
	return []proxy.Hook{
		proxy.On(rpc.ResourceProvider_Handshake_FullMethodName, c.handshake),
		proxy.On(rpc.ResourceProvider_Configure_FullMethodName, c.configure),
		proxy.On(rpc.ResourceProvider_Cancel_FullMethodName, c.cancel),
		proxy.On(rpc.ResourceProvider_Attach_FullMethodName, c.attach),
		proxy.On(rpc.ResourceProvider_CheckConfig_FullMethodName, checkingConfig[rpc.CheckResponse](c, (*rpc.CheckRequest).GetNews)),
		proxy.On(rpc.ResourceProvider_CheckConfig2_FullMethodName, checkingConfig[rpc.CheckConfigResponse](c, (*rpc.CheckConfigRequest).GetNewInputs)),
		proxy.On(rpc.ResourceProvider_Parameterize_FullMethodName, to(c, (*intercept.Provider).Parameterize)),
		proxy.On(rpc.ResourceProvider_Check_FullMethodName, to(c, intercept.WithHiddenMarkers((*intercept.Provider).Check))),
		proxy.On(rpc.ResourceProvider_Diff_FullMethodName, to(c, intercept.WithHiddenMarkers((*intercept.Provider).Diff))),
		proxy.On(rpc.ResourceProvider_Create_FullMethodName, to(c, intercept.WithHiddenMarkers((*intercept.Provider).Create))),
		proxy.On(rpc.ResourceProvider_Read_FullMethodName, to(c, intercept.WithHiddenMarkers((*intercept.Provider).Read))),
		proxy.On(rpc.ResourceProvider_Update_FullMethodName, to(c, intercept.WithHiddenMarkers((*intercept.Provider).Update))),
		proxy.On(rpc.ResourceProvider_Delete_FullMethodName, to(c, intercept.WithHiddenMarkers((*intercept.Provider).Delete))),
		proxy.On(rpc.ResourceProvider_Invoke_FullMethodName, intercept.Invoke),
	}
}

type handler[Request, Response any] = func(context.Context, *Request, proxy.Next[Request, Response]) (*Response, error)

// to binds a hook to the instance that the connection turns out to be for.
func to[Request, Response any](
	c *engineConn, hook intercept.Hook[Request, Response],
) handler[Request, Response] {
	return func(ctx context.Context, request *Request, next proxy.Next[Request, Response]) (*Response, error) {
		response, err := hook(c.current().provider, ctx, request, next)
		// The engine prints the error, and masks only the secrets of the configuration.
		return response, c.job.session.Load().Report.ConcealError(err)
	}
}

func checkingConfig[Response, Request any, PRequest interface {
	*Request
	GetUrn() string
}](c *engineConn, config func(PRequest) *structpb.Struct) handler[Request, Response] {
	return func(ctx context.Context, request *Request, next proxy.Next[Request, Response]) (*Response, error) {
		c.current().registered.Store(true)
		if err := c.current().provider.CheckConfig(resource.URN(PRequest(request).GetUrn()), config(request)); err != nil {
			return nil, err
		}
		return next(ctx, request)
	}
}

func (c *engineConn) current() *instance {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.instance
}

// admit finds the connection's instance. An engine that attaches begins each new one with a handshake.
func (c *engineConn) admit(method string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.instance == nil {
		if c.plugin.Process == 0 && method == rpc.ResourceProvider_Handshake_FullMethodName {
			return nil
		}
		var err error
		if c.instance, err = c.job.resume(c.jobCtx, c.plugin); err != nil {
			return err
		}
	}
	return nil
}

func (c *engineConn) handshake(ctx context.Context, request *rpc.ProviderHandshakeRequest,
	next proxy.Next[rpc.ProviderHandshakeRequest, rpc.ProviderHandshakeResponse],
) (*rpc.ProviderHandshakeResponse, error) {
	if c.current() == nil {
		started, err := c.job.start(c.jobCtx, c.plugin, request.EngineAddress)
		if err != nil {
			return nil, status.Error(codes.FailedPrecondition, err.Error())
		}
		c.mu.Lock()
		c.instance = started
		c.mu.Unlock()
	}
	return c.current().provider.Handshake(ctx, request, next)
}

// attach tells a provider the engine's address. Ours had it as an argument, as under stock.
func (c *engineConn) attach(ctx context.Context, request *rpc.PluginAttach, next proxy.Next[rpc.PluginAttach, emptypb.Empty]) (*emptypb.Empty, error) {
	if c.plugin.Process == 0 {
		return &emptypb.Empty{}, nil
	}
	return next(ctx, request)
}

// configure keeps a project's plugin from standing in for another version that the program asks for,
// as attaching would let it. It does serve the states that an earlier version left.
func (c *engineConn) configure(ctx context.Context, request *rpc.ConfigureRequest,
	next proxy.Next[rpc.ConfigureRequest, rpc.ConfigureResponse],
) (*rpc.ConfigureResponse, error) {
	i := c.current()
	wanted := strings.TrimPrefix(request.GetArgs().GetFields()["version"].GetStringValue(), "v")
	if own := c.plugin.Version; own != "" && wanted != "" && wanted != own && i.registered.Load() && !i.provider.Instance.Parameterized() {
		return nil, status.Errorf(codes.FailedPrecondition, "%s needs version %s, and Pulumi.yaml has %s at version %s. "+
			"plunge runs a provider that has a path in Pulumi.yaml at that one version: "+
			"install both as plugins, or take the version out of that entry", request.GetUrn(), wanted, c.plugin.Path, own)
	}
	return to(c, (*intercept.Provider).Configure)(ctx, request, next)
}

func (c *engineConn) cancel(ctx context.Context, request *emptypb.Empty, next proxy.Next[emptypb.Empty, emptypb.Empty]) (*emptypb.Empty, error) {
	c.current().cancelled.Store(true)
	c.current().provider.Instance.Cancel()
	return next(ctx, request)
}

// Invoke and NewStream make the connection the proxy's way to its provider.

func (c *engineConn) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	defer c.current().provider.Busy()()
	return c.current().conn.Invoke(ctx, method, request, response, options...)
}

func (c *engineConn) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return c.current().conn.NewStream(ctx, desc, method, options...)
}

// InterruptStalled interrupts a CLI that would wait for ever, as Ctrl-C does.
func (j *job) InterruptStalled(ctx context.Context) {
	if _, err := link.InterruptStalled.Call(ctx, j.link, link.None{}); err != nil {
		// The job is from an earlier release, or is ending already.
		_, _ = link.Signal.Call(ctx, j.link, int(syscall.SIGINT))
	}
}

// resume finds the instance for a connection that did not begin with a handshake of its own.
func (j *job) resume(ctx context.Context, plugin link.Plugin) (*instance, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	candidates := slices.DeleteFunc(slices.Clone(j.instances), func(i *instance) bool {
		return i.plugin.ID != plugin.ID || plugin.Process == 0 && i.connections > 0
	})
	switch {
	case len(candidates) == 1:
		candidates[0].connections++
		return candidates[0], nil
	case plugin.Process == 0:
		return nil, status.Errorf(codes.FailedPrecondition,
			"the engine came back to %s after a long pause, and plunge cannot tell to which of its instances; run the command again", plugin.Path)
	}
	ctx, stop := context.WithCancel(ctx)
	return j.add(ctx, stop, plugin, plugin.Process)
}

// watchedConn tells when the server is done with a connection.
type watchedConn struct {
	net.Conn
	closed chan struct{}
	once   sync.Once
}

func (w *watchedConn) Close() error {
	w.once.Do(func() { close(w.closed) })
	return w.Conn.Close()
}
