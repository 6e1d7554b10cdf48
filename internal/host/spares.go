package host

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plunge-iac/plunge/internal/link"
)

// This file starts provider processes before they are needed, since a real provider can take seconds to start.
//
// A spare is a new process, started with the same command and environment as one of the engine's. It has had no call that could
// change it, or only a Parameterize that is equal to the one that it would get anyway. It is never configured before it is used,
// and it is used once. So no state carries over from a preview to its update, or from one provider to another.

const (
	// spareLife is how long a spare waits to be used, as when the user leaves a prompt unanswered.
	spareLife = 4 * time.Minute
	// longestWait is how long a spare that is not ready is waited for, before it is given up for another process.
	longestWait = 20 * time.Second
)

// spareKind says what a spare can be used for.
type spareKind struct {
	// like is [link.Plugin.Like]. parameters is the encoded Parameterize request, or empty.
	like       int
	parameters string
	// forEngine is set for a spare that is to serve the engine, and unset for one that is for plunge's own reads.
	forEngine bool
}

type spare struct {
	// ready is closed when the other fields are set, or err is.
	ready chan struct{}
	err   error
	link.Started
	conn *grpc.ClientConn
	// answer is that to the Parameterize call, if there was one.
	answer *rpc.ParameterizeResponse
	stop   context.CancelFunc
}

// spares holds at most one spare of each kind, since each takes as much memory as a provider at work.
type spares struct {
	mu      sync.Mutex
	waiting map[spareKind]*spare
}

// add reports whether there was room for the spare.
func (all *spares) add(kind spareKind, s *spare) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.waiting[kind] != nil {
		return false
	}
	if all.waiting == nil {
		all.waiting = map[spareKind]*spare{}
	}
	all.waiting[kind] = s
	return true
}

// remove takes out the spare of a kind, and returns it or nil. If only is set, it takes out no other.
func (all *spares) remove(kind spareKind, only *spare) *spare {
	all.mu.Lock()
	defer all.mu.Unlock()
	s := all.waiting[kind]
	if only != nil && s != only {
		return nil
	}
	delete(all.waiting, kind)
	return s
}

// take returns a spare once it is ready, or nil if there is none that works. The caller has to stop it.
func (all *spares) take(ctx context.Context, kind spareKind) *spare {
	s := all.remove(kind, nil)
	if s == nil {
		return nil
	}
	select {
	case <-s.ready:
		if s.err == nil && s.isAlive(ctx) {
			return s
		}
	case <-time.After(longestWait):
	case <-ctx.Done():
	}
	s.stop()
	return nil
}

// isAlive reports whether the process still answers. Any answer will do, even that it does not implement the call.
func (s *spare) isAlive(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	_, err := rpc.NewResourceProviderClient(s.conn).GetPluginInfo(ctx, &emptypb.Empty{})
	return err == nil || status.Code(err) == codes.Unimplemented
}

// setupSoFar is what the engine has told an instance, as far as that decides whether a spare can be told the same in advance.
type setupSoFar struct {
	// lacksHandshake is set if the provider has no Handshake. That call names the services of one engine, so it cannot be made in
	// advance, and nor can a call that follows it.
	lacksHandshake atomic.Bool
	// isUnderWay is set once the process has had any call that may have changed it.
	isUnderWay atomic.Bool
	// parameters is the encoded request of the first Parameterize, if a spare can be given the same.
	parameters atomic.Value
}

var callsBeforeSetup = []string{
	rpc.ResourceProvider_Handshake_FullMethodName, rpc.ResourceProvider_GetPluginInfo_FullMethodName,
	rpc.ResourceProvider_Parameterize_FullMethodName, grpc_health_v1.Health_Check_FullMethodName,
}

func (s *setupSoFar) noteCall(method string) {
	if !slices.Contains(callsBeforeSetup, method) {
		s.isUnderWay.Store(true)
	}
}

// noteParameters reports whether the request is the first thing that the process is told, so that a spare can be told the same.
func (s *setupSoFar) noteParameters(request *rpc.ParameterizeRequest) (canRepeat bool) {
	canRepeat = !s.isUnderWay.Swap(true) && s.lacksHandshake.Load()
	if canRepeat {
		s.parameters.Store(encodeParameters(request))
	}
	return canRepeat
}

func encodeParameters(request *rpc.ParameterizeRequest) string {
	// The request has just been decoded, so it can be encoded.
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(request)
	return string(encoded)
}

func (i *instance) spareKind(forEngine bool) spareKind {
	parameters, _ := i.setup.parameters.Load().(string)
	return spareKind{like: i.plugin.Like, parameters: parameters, forEngine: forEngine}
}

// prepareSpares starts the spares that are likely to be needed for a provider of that package, and gives them the parameters,
// unless those are nil. They last until ctx ends at the latest.
//
// The engine gets a spare only for the sake of its parameters. Its stub has started a process by the time that plunge learns what
// the engine wants, so there is nothing else to save.
func (j *job) prepareSpares(ctx context.Context, plugin link.Plugin, pkg string, parameters *rpc.ParameterizeRequest) {
	outlook := j.session.Load().Interceptor.Outlook(pkg)
	var starts []func()
	for _, forEngine := range []bool{false, true} {
		isWanted := outlook.ForRefresh
		if forEngine {
			isWanted = outlook.ForUpdate && parameters != nil && plugin.Process != 0
		}
		if !isWanted {
			continue
		}
		kind := spareKind{like: plugin.Like, parameters: encodeParameters(parameters), forEngine: forEngine}
		ctx, stop := context.WithCancel(ctx)
		s := &spare{ready: make(chan struct{}), stop: stop}
		if !j.spares.add(kind, s) {
			stop()
			continue
		}
		time.AfterFunc(spareLife, func() {
			if j.spares.remove(kind, s) != nil {
				stop()
			}
		})
		starts = append(starts, func() {
			s.err = j.startSpare(ctx, s, link.Launch{Plugin: plugin.ID, IsSpare: forEngine}, parameters)
			close(s.ready)
		})
	}
	// They start one after the other, so that the one which is needed first has the machine to itself.
	go func() {
		for _, start := range starts {
			start()
		}
	}()
}

func (j *job) startSpare(ctx context.Context, s *spare, launch link.Launch, parameters *rpc.ParameterizeRequest) (err error) {
	if s.Started, err = j.launch(ctx, launch); err != nil {
		return err
	}
	if s.conn, err = j.dial(ctx, s.Process); err == nil && parameters != nil {
		s.answer, err = rpc.NewResourceProviderClient(s.conn).Parameterize(ctx, parameters)
	}
	return err
}

// switchToSpare has a spare with the instance's parameters serve it from now on, and returns that. It returns nil if there is none,
// or if this is the preview, which would only have to wait for it.
func (i *instance) switchToSpare(ctx context.Context) *spare {
	if i.Attached() || i.job.session.Load().Interceptor.Outlook("").ForUpdate {
		return nil
	}
	s := i.job.spares.take(ctx, i.spareKind(true))
	if s == nil {
		return nil
	}
	if _, err := link.Assign.Call(ctx, i.job.link, link.Assignment{Spare: s.Process, InPlaceOf: i.plugin.Process}); err != nil {
		s.stop()
		return nil
	}
	i.job.session.Load().Store.Log.Debug("a provider that was started during the preview serves the update", "path", i.plugin.Path)
	context.AfterFunc(i.ctx, s.stop)
	i.conn.Store(s.conn)
	return s
}

// takeSpareForReads returns a spare that can be set up as the instance is, and that lasts until ctx ends, or nil.
func (i *instance) takeSpareForReads(ctx context.Context) *spare {
	s := i.job.spares.take(ctx, i.spareKind(false))
	if s != nil {
		context.AfterFunc(ctx, s.stop)
	}
	return s
}

// client returns a client for a caller that goes on to make the whole of an instance's setup.
func (s *spare) client() rpc.ResourceProviderClient {
	return &partlySetUp{ResourceProviderClient: rpc.NewResourceProviderClient(s.conn), answer: s.answer}
}

// partlySetUp answers the first Parameterize itself, if the process has had that call already.
type partlySetUp struct {
	rpc.ResourceProviderClient
	answer *rpc.ParameterizeResponse
}

func (p *partlySetUp) Parameterize(ctx context.Context, request *rpc.ParameterizeRequest, options ...grpc.CallOption) (*rpc.ParameterizeResponse, error) {
	if answer := p.answer; answer != nil {
		p.answer = nil
		return answer, nil
	}
	return p.ResourceProviderClient.Parameterize(ctx, request, options...)
}
