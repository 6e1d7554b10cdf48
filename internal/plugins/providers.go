package plugins

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/providerstub"
	"github.com/plunge-iac/plunge/internal/settings"
	"github.com/plunge-iac/plunge/internal/unstored"
	"github.com/plunge-iac/plunge/markers"
)

// Providers keeps track of the provider processes of one session, and of the ports at which the engine reaches them by way
// of the host. A session is one link to the host, for one CLI process or for a command that runs none.
type Providers struct {
	link *link.Link
	env  environ.Env
	log  *slog.Logger
	warn func(format string, args ...any)
	// witness notes the result of each create, update and delete, so that it can be recovered if the host is lost.
	witness *unstored.Witness
	// ctx ends when the session needs its providers no more. running counts the provider processes that have not ended.
	ctx     context.Context
	running sync.WaitGroup

	// stubs has the stubs that are running, by their providers' processes. spares has the processes that wait for an engine.
	stubs  parallel.Map[link.Process, *runningStub]
	spares parallel.Map[link.Process, *spare]

	mu       sync.Mutex
	launches []providerstub.Launch
	// ports holds the port on which each provider process listens. A [link.Process] is an index here, plus one.
	ports            []int
	substituteEngine func() (string, error)
}

// NewProviders adds to a link the handlers for the host's calls about providers. Every provider is stopped when ctx ends.
// warn is told of one that crashes.
func NewProviders(ctx context.Context, l *link.Link, s settings.Settings, log *slog.Logger, witness *unstored.Witness, warn func(string, ...any)) *Providers {
	p := &Providers{link: l, env: s.Env, log: log, warn: warn, witness: witness, ctx: ctx}
	p.substituteEngine = sync.OnceValues(p.serveSubstituteEngine)
	p.serveDial()
	link.Start.HandleTunnel(l, p.start)
	link.Assign.Handle(l, p.assign)
	link.List.Handle(l, p.list)
	link.Catalog.Handle(l, func(ctx context.Context, key protocol.CatalogKey) (*markers.Catalog, error) {
		return findCatalog(ctx, s.Catalogs.For(key.Package), key)
	})
	link.KeepCatalog.Handle(l, func(_ context.Context, kept link.CatalogToKeep) (link.None, error) {
		return link.None{}, keepCatalog(s.Catalogs.For(kept.Key.Package), kept.Key, kept.Catalog)
	})
	return p
}

// addLaunch remembers how to start a provider, and returns the number by which the host can ask for that. like is the number of
// the first launch that differs from it in nothing but the engine's address.
func (p *Providers) addLaunch(l providerstub.Launch) (id, like int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.launches = append(p.launches, l)
	return len(p.launches) - 1, slices.IndexFunc(p.launches, l.IsLike)
}

// addProcess remembers the port of a running provider, and returns the number by which the host can dial it.
func (p *Providers) addProcess(port int) link.Process {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ports = append(p.ports, port)
	return link.Process(len(p.ports))
}

// listen opens a port for the engine, until ctx ends. Each connection to it is carried to the host, which proxies the
// plugin.
func (p *Providers) listen(ctx context.Context, plugin link.Plugin) (port int, err error) {
	listener, err := listenPrivately(ctx)
	if err != nil {
		return 0, err
	}
	go func() {
		for {
			engine, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serveEngine(ctx, plugin, engine)
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

// Attach wraps the providers that Pulumi.yaml gives a path for. It returns the value of PULUMI_DEBUG_PROVIDERS that makes
// the engine connect to a port of ours for each, in place of starting it. The user's own entries stay.
func (p *Providers) Attach(project projects.Project) (string, error) {
	var entries, names []string
	for entry := range strings.SplitSeq(p.env.Get("PULUMI_DEBUG_PROVIDERS"), ",") {
		if name, _, ok := strings.Cut(entry, ":"); ok {
			p.log.Debug("leaving a provider unwrapped", "why", "PULUMI_DEBUG_PROVIDERS names it", "name", name)
			entries, names = append(entries, entry), append(names, name)
		}
	}
	for _, local := range localProviders(project) {
		if slices.Contains(names, local.name) {
			continue
		}
		id, like := p.addLaunch(p.launchIn(project, local.path))
		port, err := p.listen(p.ctx, link.Plugin{ID: id, Like: like, Path: local.path, Version: local.version})
		if err != nil {
			return "", err
		}
		p.log.Debug("wrapping a provider", "found", "in Pulumi.yaml", "path", local.path)
		entries, names = append(entries, local.name+":"+strconv.Itoa(port)), append(names, local.name)
	}
	return strings.Join(entries, ","), nil
}

func (p *Providers) addressOf(process link.Process) (string, error) {
	p.mu.Lock()
	ports := p.ports
	p.mu.Unlock()
	if process < 1 || int(process) > len(ports) {
		return "", fmt.Errorf("there is no provider process %d", process)
	}
	return "127.0.0.1:" + strconv.Itoa(ports[process-1]), nil
}

func (p *Providers) launchOf(plugin int) (providerstub.Launch, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if plugin < 0 || plugin >= len(p.launches) || len(p.launches[plugin].Args) == 0 {
		return providerstub.Launch{}, fmt.Errorf("there is no plugin %d", plugin)
	}
	return p.launches[plugin], nil
}

// start answers the host, which wants a process of a provider that no stub starts: one that the engine attaches to, one
// for the host's own calls, or a [spare]. The process is stopped when the host closes the stream, which is its lifeline.
func (p *Providers) start(_ context.Context, request link.Launch) (link.Started, func(net.Conn), error) {
	l, err := p.launchOf(request.Plugin)
	if err != nil {
		return link.Started{}, nil, err
	}
	ctx, dismiss := context.WithCancel(p.ctx)
	engine, stdout, stderr := request.Engine, io.Discard, io.Discard
	waiting := &spare{ctx: ctx, dismiss: dismiss}
	if request.IsSpare {
		stdout, stderr = waiting.outputs()
		engine, err = waiting.serveAsEngine()
	} else if engine == "" {
		engine, err = p.substituteEngine()
	}
	var port int
	if err == nil {
		l.Args = append(slices.Clone(l.Args[:len(l.Args)-1]), engine)
		p.log.Debug("starting a provider for the host", "path", l.Path, "hasEngine", request.Engine != "", "spare", request.IsSpare)
		port, waiting.group, err = p.run(ctx, l, stdout, stderr, dismiss)
	}
	if err != nil {
		dismiss()
		return link.Started{}, nil, fmt.Errorf("start %s: %w", l.Path, err)
	}
	process := p.addProcess(port)
	if request.IsSpare {
		p.spares.Set(process, waiting)
	}
	return link.Started{Process: process, Engine: engine}, func(lifeline net.Conn) {
		_, _ = io.Copy(io.Discard, lifeline)
		_ = lifeline.Close()
		// If the host was lost, let the creates, updates and deletes in flight finish before the provider is stopped.
		if p.link.Closed() {
			p.witness.AwaitCalls()
		}
		dismiss()
	}, nil
}

// run starts a provider that lasts until ctx ends, and returns its port and its process group. It calls ended when the process has ended.
func (p *Providers) run(ctx context.Context, l providerstub.Launch, stdout, stderr io.Writer, ended func()) (port, group int, err error) {
	if !p.addRunning() {
		return 0, 0, errSessionOver
	}
	defer p.running.Done()
	announced := make(chan string, 1)
	output := &tail{}
	cmd := l.Command()
	cmd.Stdout = &providerstub.FirstLine{Handle: func(line string) { announced <- line }, Rest: io.MultiWriter(output, stdout)}
	cmd.Stderr = io.MultiWriter(output, stderr)
	// A group of its own, as under stock, keeps the terminal's Ctrl-C from it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	done, err := child.Start(cmd)
	if err != nil {
		return 0, 0, err
	}
	p.running.Go(func() {
		dismissed := false
		select {
		case <-ctx.Done():
			dismissed = true
		case <-done:
		}
		child.Stop(-cmd.Process.Pid, done)
		ended()
		p.log.Debug("a provider has ended", "path", l.Path, "wasStopped", dismissed, "code", cmd.ProcessState.ExitCode())
		// The host can hear of a crash, and dismiss the provider, before the process has been reaped.
		if !dismissed && !cmd.ProcessState.Success() || cmd.ProcessState.ExitCode() == panicExitCode {
			lastWords, err := link.Conceal.Call(context.WithoutCancel(ctx), p.link, output.String())
			if err != nil {
				lastWords = "Its output is not shown, since it may hold a secret, and the host could not mask it."
			}
			p.warn("%s ended early (%s):\n%s", l.Path, cmd.ProcessState, lastWords)
		}
	})
	select {
	case line := <-announced:
		port, err = strconv.Atoi(strings.TrimSpace(line))
		return port, cmd.Process.Pid, err
	case <-done:
		return 0, 0, errors.New("it ended without naming its port")
	}
}

// panicExitCode is how a Go program, as most providers are, exits after a panic.
const panicExitCode = 2

// substituteEngine stands in for the engine, for a provider that is started when there is none. It drops what the provider
// logs.
type substituteEngine struct{ rpc.UnimplementedEngineServer }

func (substituteEngine) Log(context.Context, *rpc.LogRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}

func (p *Providers) serveSubstituteEngine() (address string, err error) {
	listener, err := listenPrivately(p.ctx)
	if err != nil {
		return "", err
	}
	server := grpc.NewServer()
	rpc.RegisterEngineServer(server, substituteEngine{})
	// A provider exits if its engine fails a health check.
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String(), nil
}

var errSessionOver = errors.New("the command has ended")

// addRunning counts one more thing that [Providers.Wait] waits for, unless the session is over and Wait may have returned.
func (p *Providers) addRunning() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return false
	}
	p.running.Add(1)
	return true
}

// Wait returns when the session is over and every provider process has ended.
func (p *Providers) Wait() {
	<-p.ctx.Done()
	// Once the lock has been had, addRunning adds nothing more.
	p.mu.Lock()
	running := &p.running
	p.mu.Unlock()
	running.Wait()
}
