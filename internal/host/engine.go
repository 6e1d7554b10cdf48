package host

import (
	"context"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"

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

// This file serves the gRPC connections that the engine makes to what it takes for a provider. They come about in two ways.
//
// Usually the engine starts a stub of plunge's in place of the plugin, and the stub starts the real provider. The process is then
// running before the engine connects, and plugin.Process is the job's number for it.
//
// For a provider that has a path in Pulumi.yaml, the engine attaches to a port that the job has named in PULUMI_DEBUG_PROVIDERS, and
// plugin.Process is zero. All instances of that provider share the port. The host has the job start a process for each handshake.

// engineConn is one gRPC connection from the engine. An [instance] can outlive it, since gRPC closes a connection that has been
// idle for half an hour, and opens another for the next call.
type engineConn struct {
	job    *job
	plugin link.Plugin
	// jobCtx bounds the processes that the connection starts.
	jobCtx context.Context

	mu sync.Mutex
	// instance is nil until the first call has shown which provider the connection is for.
	instance *instance
}

// serveEngine acts as the provider on one of the engine's connections, until that closes or ctx ends.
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

// hooks lists the provider calls that plunge looks at or changes. All others go to the provider as they are.
func (c *engineConn) hooks() []proxy.Hook {
	return []proxy.Hook{
		proxy.On(rpc.ResourceProvider_Handshake_FullMethodName, c.handshake),
		proxy.On(rpc.ResourceProvider_Configure_FullMethodName, c.configure),
		proxy.On(rpc.ResourceProvider_Cancel_FullMethodName, c.cancel),
		proxy.On(rpc.ResourceProvider_Attach_FullMethodName, c.attach),
		proxy.On(rpc.ResourceProvider_CheckConfig_FullMethodName, checkingConfig[rpc.CheckResponse](c, (*rpc.CheckRequest).GetNews)),
		proxy.On(rpc.ResourceProvider_CheckConfig2_FullMethodName, checkingConfig[rpc.CheckConfigResponse](c, (*rpc.CheckConfigRequest).GetNewInputs)),
		proxy.On(rpc.ResourceProvider_Parameterize_FullMethodName, c.parameterize),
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

// to returns a handler that calls hook, a method of [intercept.Provider], on the connection's instance. It looks the instance up at
// each call, since the handlers are made before that is known.
func to[Request, Response any](
	c *engineConn, hook intercept.Hook[Request, Response],
) handler[Request, Response] {
	return func(ctx context.Context, request *Request, next proxy.Next[Request, Response]) (*Response, error) {
		response, err := hook(c.current().provider, ctx, request, next)
		// The engine prints the error, and masks only the secrets of the stack's configuration, so plunge masks those that it knows.
		return response, c.job.session.Load().Report.ConcealError(err)
	}
}

// checkingConfig returns the handler for CheckConfig or CheckConfig2, which lets plunge refuse a provider's configuration before
// the provider sees it. config takes the new configuration out of the request.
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

// admit runs before each call, and finds the connection's instance if it has none yet. The exception is the handshake of an engine
// that attaches. That begins a new instance, which [engineConn.handshake] starts.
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
	c.instance.setup.noteCall(method)
	return nil
}

// handshake first starts the provider if the engine has attached. That cannot be done sooner, since the process needs the engine's
// address, which is in the request.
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
	i := c.current()
	response, err := i.provider.Handshake(ctx, request, next)
	i.setup.lacksHandshake.Store(status.Code(err) == codes.Unimplemented)
	c.job.prepareSpares(c.jobCtx, c.plugin, strings.TrimPrefix(filepath.Base(c.plugin.Path), "pulumi-resource-"), nil)
	return response, err
}

// parameterize has a spare process serve the instance, if there is one that has been given the same parameters already.
func (c *engineConn) parameterize(ctx context.Context, request *rpc.ParameterizeRequest,
	next proxy.Next[rpc.ParameterizeRequest, rpc.ParameterizeResponse],
) (*rpc.ParameterizeResponse, error) {
	i := c.current()
	canRepeat := i.setup.noteParameters(request)
	response, err := to(c, (*intercept.Provider).Parameterize)(ctx, request, func(ctx context.Context, request *rpc.ParameterizeRequest) (*rpc.ParameterizeResponse, error) {
		if canRepeat {
			if s := i.switchToSpare(ctx); s != nil {
				return s.answer, nil
			}
		}
		return next(ctx, request)
	})
	// No spare starts sooner, since a provider may download something for its parameters, and two processes could get in each other's way.
	if err == nil && canRepeat {
		c.job.prepareSpares(c.jobCtx, c.plugin, response.Name, request)
	} else if err == nil {
		c.job.prepareSpares(c.jobCtx, c.plugin, response.Name, nil)
	}
	return response, err
}

// attach handles Attach, by which the engine tells a running provider its address. A process that the host asked for is not sent
// the call. It got the address on its command line, as it would from stock Pulumi.
func (c *engineConn) attach(ctx context.Context, request *rpc.PluginAttach, next proxy.Next[rpc.PluginAttach, emptypb.Empty]) (*emptypb.Empty, error) {
	if c.plugin.Process == 0 {
		return &emptypb.Empty{}, nil
	}
	return next(ctx, request)
}

// configure refuses a provider if the program asks for another version than the one that Pulumi.yaml gives with the plugin's path.
// Stock Pulumi would use that plugin for its own version only, but an engine that attaches does so by name, whatever the version.
//
// A provider that is only in the state is not refused, so that the plugin can manage the resources that an earlier version left.
// Nor is a parameterized one, whose version is that of its package and not of the plugin.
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

// cancel notes that the engine is shutting the provider down, so that [job.release] ends the instance when its connections close.
func (c *engineConn) cancel(ctx context.Context, request *emptypb.Empty, next proxy.Next[emptypb.Empty, emptypb.Empty]) (*emptypb.Empty, error) {
	c.current().cancelled.Store(true)
	c.current().provider.Instance.Cancel()
	return next(ctx, request)
}

// Invoke sends a call on to the real provider. With NewStream it implements [grpc.ClientConnInterface], which the proxy forwards
// calls to. The engine does not count as stalled while the call lasts.
func (c *engineConn) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	defer c.current().provider.Busy()()
	return c.current().conn.Load().Invoke(ctx, method, request, response, options...)
}

// NewStream opens a stream to the real provider.
func (c *engineConn) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return c.current().conn.Load().NewStream(ctx, desc, method, options...)
}

// InterruptStalled interrupts a CLI that would wait for ever, as Ctrl-C does.
func (j *job) InterruptStalled(ctx context.Context) {
	// A job that does not answer is ending already.
	_, _ = link.InterruptStalled.Call(ctx, j.link, link.None{})
}

// resume returns the instance for a new connection, other than one that an attaching engine begins with a handshake.
//
// A plugin that was started through a stub has one instance, which is made here at its first connection. An engine that attaches
// can only be coming back after an idle connection was closed. Nothing says to which instance, so resume fails unless exactly one
// of the plugin's instances has no connection.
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
