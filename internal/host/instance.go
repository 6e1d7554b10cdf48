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

// instance is one provider process that the engine uses. It implements [provider.Plugin].
type instance struct {
	job      *job
	plugin   link.Plugin
	conn     *grpc.ClientConn
	provider *intercept.Provider
	stop     context.CancelFunc
	// cancelled is set by the call with which the engine begins to close a provider.
	cancelled, ended atomic.Bool
	// registered is set for an instance that the program asked for, as opposed to the state.
	registered atomic.Bool
	// connections counts the engine's. The job's mutex guards it.
	connections int
}

// start starts an instance for an engine that attaches.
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

// FindPlugin implements [provider.Finder]. The instance has no process of the engine's.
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
	i := &instance{job: j, plugin: plugin, conn: conn, stop: stop, connections: 1}
	i.provider = j.session.Load().Interceptor.NewProvider(i)
	j.instances = append(j.instances, i)
	return i, nil
}

// release ends an instance whose engine has closed it for good.
func (j *job) release(i *instance) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if i.connections--; i.connections == 0 && i.cancelled.Load() {
		i.ended.Store(true)
		i.stop()
		j.instances = slices.DeleteFunc(j.instances, func(other *instance) bool { return other == i })
	}
}

// launch has the job start a process, which lasts until ctx ends.
func (j *job) launch(ctx context.Context, launch link.Launch) (link.Started, error) {
	started, lifeline, err := link.Start.Tunnel(ctx, j.link, launch)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = lifeline.Close() })
	}
	return started, err
}

// dial connects to a process through the job, until ctx ends.
func (j *job) dial(ctx context.Context, process link.Process) (*grpc.ClientConn, error) {
	interceptors := []grpc.UnaryClientInterceptor{logProviderCalls(j.session.Load().Store.Log)}
	if shortcut := j.link.SharedInterceptor(); shortcut != nil {
		interceptors = append(interceptors, shortcut)
	}
	conn, err := grpc.NewClient("passthrough:///127.0.0.1",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(limits.Size)),
		grpc.WithIdleTimeout(0),
		grpc.WithChainUnaryInterceptor(interceptors...),
		// To work a window out, gRPC would answer each message with a ping.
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
	return rpc.NewResourceProviderClient(i.conn)
}

func (i *instance) StartAgain(ctx context.Context) (rpc.ResourceProviderClient, string, error) {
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
	// Without it the next run asks the provider again.
	_, _ = link.KeepCatalog.Call(ctx, i.job.link, link.CatalogToKeep{Key: key, Catalog: catalog})
}

func (i *instance) ListMarked(ctx context.Context, request listers.Request) (listers.Listing, error) {
	return link.List.Call(ctx, i.job.link, link.ListRequest{Plugin: i.plugin.ID, Request: request})
}
