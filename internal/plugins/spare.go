package plugins

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/providerstub"
	"github.com/plunge-iac/plunge/proxy"
)

// spare is the job's part of a provider process that the host has had started for an engine which does not exist yet. It stands
// in for that engine, and keeps what the process logs and prints. Once the process is assigned to a stub, all of that goes to the
// stub's engine, as if the stub had started the process itself.
type spare struct {
	// ctx is the process's, and dismiss ends it.
	ctx     context.Context
	dismiss context.CancelFunc
	// group is the process's group.
	group int

	mu sync.Mutex
	// to is nil until the process is assigned.
	to *destination
	// held has, in order, what is to be passed on then.
	held []func(*destination)
}

// destination is where an assigned process's output and calls go.
type destination struct {
	stub   *runningStub
	engine *grpc.ClientConn
}

// maxHeld bounds what is kept for a process that says a lot.
const maxHeld = 10_000

// pass calls send at once if the process is assigned, and otherwise when it is.
func (s *spare) pass(send func(*destination)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.to != nil:
		send(s.to)
	case len(s.held) < maxHeld:
		s.held = append(s.held, send)
	default:
		s.dismiss()
	}
}

// assign has the process serve a stub's engine from now on, and end with that stub.
func (s *spare) assign(stub *runningStub) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil || s.to != nil {
		return errors.New("the process is no longer spare")
	}
	engine, err := grpc.NewClient("passthrough:///"+stub.engineAddress, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	context.AfterFunc(stub.ctx, s.dismiss)
	context.AfterFunc(s.ctx, func() { _ = engine.Close() })
	s.to = &destination{stub, engine}
	stub.send(providerstub.Message{Group: s.group})
	for _, send := range s.held {
		send(s.to)
	}
	s.held = nil
	return nil
}

// serveAsEngine returns the address that the process is to be given as its engine's. It is served for as long as the process runs.
func (s *spare) serveAsEngine() (address string, err error) {
	listener, err := listenPrivately(s.ctx)
	if err != nil {
		return "", err
	}
	log := func(_ context.Context, request *rpc.LogRequest, _ proxy.Next[rpc.LogRequest, emptypb.Empty]) (*emptypb.Empty, error) {
		// A line that the engine does not take is no reason for a provider to stop.
		s.pass(func(to *destination) { _, _ = rpc.NewEngineClient(to.engine).Log(s.ctx, request) })
		return &emptypb.Empty{}, nil
	}
	// A provider exits if its engine fails a health check.
	isHealthy := func(context.Context, *grpc_health_v1.HealthCheckRequest, proxy.Next[grpc_health_v1.HealthCheckRequest, grpc_health_v1.HealthCheckResponse],
	) (*grpc_health_v1.HealthCheckResponse, error) {
		return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_SERVING}, nil
	}
	server := proxy.NewServer(s, proxy.Options{Hooks: []proxy.Hook{
		proxy.On(rpc.Engine_Log_FullMethodName, log), proxy.On(grpc_health_v1.Health_Check_FullMethodName, isHealthy),
	}})
	go func() { _ = server.Serve(listener) }()
	context.AfterFunc(s.ctx, server.Stop)
	return listener.Addr().String(), nil
}

// engine returns the connection for a call of the process that only a real engine can answer. If there is none yet, it ends the
// process, and the engine later uses the one that its stub has started.
func (s *spare) engine() (*grpc.ClientConn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.to == nil {
		s.dismiss()
		return nil, errors.New("this provider was started ahead of its engine")
	}
	return s.to.engine, nil
}

// Invoke and NewStream implement [grpc.ClientConnInterface], which the proxy forwards the process's calls to.
func (s *spare) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	engine, err := s.engine()
	if err != nil {
		return err
	}
	return engine.Invoke(ctx, method, request, response, options...)
}

func (s *spare) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	engine, err := s.engine()
	if err != nil {
		return nil, err
	}
	return engine.NewStream(ctx, desc, method, options...)
}

// outputs returns the writers for the process's standard output and standard error.
func (s *spare) outputs() (stdout, stderr io.Writer) {
	send := func(message providerstub.Message) { s.pass(func(to *destination) { to.stub.send(message) }) }
	return writerFunc(func(text []byte) { send(providerstub.Message{Stdout: bytes.Clone(text)}) }),
		writerFunc(func(text []byte) { send(providerstub.Message{Stderr: bytes.Clone(text)}) })
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

// assign answers the host, which wants a spare process to serve the engine in place of a stub's own.
func (p *Providers) assign(_ context.Context, request link.Assignment) (link.None, error) {
	s, isSpare := p.spares.Get(request.Spare)
	stub, isRunning := p.stubs.Get(request.InPlaceOf)
	if !isSpare || !isRunning {
		return link.None{}, errors.New("one of the two processes has ended")
	}
	p.spares.Delete(request.Spare)
	return link.None{}, s.assign(stub)
}
