package host

import (
	"context"
	"net"
	"slices"
	"sync/atomic"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/plunge-iac/plunge/internal/intercept"
	"github.com/plunge-iac/plunge/internal/limits"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/markers"
)

// instance is one provider process that the engine uses, or, if it is from [job.FindPlugin], a plugin with no process. It
// implements [provider.Plugin], where its exported methods are described.
type instance struct {
	job      *job
	plugin   link.Plugin
	provider *intercept.Provider
	// conn is to the process that serves the instance. That changes if a spare takes the place of the stub's own.
	conn atomic.Pointer[grpc.ClientConn]
	// setup is what the engine has told the process so far, as far as it matters for a spare.
	setup setupSoFar
	// ctx ends with the instance.
	ctx context.Context
	// stop ends ctx, closes conn, and stops the process if the host asked for it to be started.
	stop context.CancelFunc
	// cancelled is set once the engine has called Cancel, as it does before it closes a provider. ended is set when there is no
	// process to call.
	cancelled, ended atomic.Bool
	// registered is set if the program has registered the provider, and not if the engine has only loaded it from the state. The
	// engine calls CheckConfig only in the first case.
	registered atomic.Bool
	// connections counts the engine's open connections to the instance. The job's mutex guards it.
	connections int
}

// start has the job start a provider process for an engine that attaches, and returns its instance. engine is the engine's address.
func (j *job) start(ctx context.Context, plugin link.Plugin, engine string) (*instance, error) {
	ctx, stop := context.WithCancel(ctx)
	started, err := j.launch(ctx, link.Launch{Plugin: plugin.ID, Engine: engine})
	if err != nil {
		stop()
		return nil, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.add(ctx, stop, plugin, started.Process)
}

// FindPlugin implements [provider.Finder], for a command that runs no engine. It starts no process, so the instance counts as
// ended, and the caller gets a process from StartAgain.
func (j *job) FindPlugin(ctx context.Context, spec protocol.PluginSpec) (provider.Plugin, error) {
	plugin, err := link.FindPlugin.Call(ctx, j.link, spec)
	if plugin.Missing != nil {
		return nil, plugin.Missing
	}
	i := &instance{job: j, plugin: plugin}
	i.ended.Store(true)
	return i, err
}

// add makes an instance of a running process, with one connection. The caller holds the job's mutex.
func (j *job) add(ctx context.Context, stop context.CancelFunc, plugin link.Plugin, process link.Process) (*instance, error) {
	conn, err := j.dial(ctx, process)
	if err != nil {
		stop()
		return nil, err
	}
	i := &instance{job: j, plugin: plugin, ctx: ctx, stop: stop, connections: 1}
	i.conn.Store(conn)
	i.provider = j.session.Load().Interceptor.NewProvider(i)
	j.instances = append(j.instances, i)
	return i, nil
}

// release notes that one of the engine's connections to an instance has closed. It ends the instance if that was the last one and
// the engine has called Cancel. Without Cancel, the connection may only have been idle, and the engine may come back.
func (j *job) release(i *instance) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if i.connections--; i.connections == 0 && i.cancelled.Load() {
		i.ended.Store(true)
		i.stop()
		j.instances = slices.DeleteFunc(j.instances, func(other *instance) bool { return other == i })
	}
}

// launch has the job start a provider process, which lasts until ctx ends. The job stops it when the call's stream, the lifeline,
// closes.
func (j *job) launch(ctx context.Context, launch link.Launch) (link.Started, error) {
	started, lifeline, err := link.Start.Tunnel(ctx, j.link, launch)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = lifeline.Close() })
	}
	return started, err
}

// dial returns a gRPC connection to a provider process, which is closed when ctx ends. It goes through the link, so the address
// that gRPC is given is never dialled.
func (j *job) dial(ctx context.Context, process link.Process) (*grpc.ClientConn, error) {
	interceptors := []grpc.UnaryClientInterceptor{logProviderCalls(j.session.Load().Store.Log)}
	// The job watches the provider calls, so that it can save their results if the host does not store them. A job in this process
	// does that with an interceptor, which spares it a proxy of its own.
	if watcher := j.link.SharedInterceptor(); watcher != nil {
		interceptors = append(interceptors, watcher)
	}
	conn, err := grpc.NewClient("passthrough:///127.0.0.1",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(limits.Size)),
		grpc.WithIdleTimeout(0),
		grpc.WithChainUnaryInterceptor(interceptors...),
		// The flow-control window is fixed, since gRPC would otherwise send a ping after each message to work out its size.
		grpc.WithStaticStreamWindowSize(link.Window), grpc.WithStaticConnWindowSize(link.Window),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			_, tunnel, err := link.Dial.Tunnel(ctx, j.link, process)
			return tunnel, err
		}))
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

func (i *instance) Path() string { return i.plugin.Path }

func (i *instance) Attached() bool { return i.plugin.Process == 0 }

func (i *instance) Client() rpc.ResourceProviderClient {
	if i.ended.Load() {
		return nil
	}
	return rpc.NewResourceProviderClient(i.conn.Load())
}

func (i *instance) StartAgain(ctx context.Context) (rpc.ResourceProviderClient, string, error) {
	if s := i.takeSpareForReads(ctx); s != nil {
		return s.client(), s.Engine, nil
	}
	started, err := i.job.launch(ctx, link.Launch{Plugin: i.plugin.ID})
	if err != nil {
		return nil, "", err
	}
	conn, err := i.job.dial(ctx, started.Process)
	if err != nil {
		return nil, "", err
	}
	return rpc.NewResourceProviderClient(conn), started.Engine, nil
}

func (i *instance) Catalog(ctx context.Context, key protocol.CatalogKey) (*markers.Catalog, error) {
	return link.Catalog.Call(ctx, i.job.link, key)
}

func (i *instance) KeepCatalog(ctx context.Context, key protocol.CatalogKey, catalog *markers.Catalog) {
	// If the job cannot cache the catalog, the next run asks the provider again.
	_, _ = link.KeepCatalog.Call(ctx, i.job.link, link.CatalogToKeep{Key: key, Catalog: catalog})
}

func (i *instance) ListMarked(ctx context.Context, request listers.Request) (listers.Listing, error) {
	return link.List.Call(ctx, i.job.link, link.ListRequest{Plugin: i.plugin.ID, Request: request})
}
