// Package provider keeps track of the provider processes that one command uses, and makes the calls that plunge needs of
// them for itself: it reads an object, learns which types take tags, and has a lister find the objects that have a stack's marker.
//
// It also reads providers' errors, which are often only text, so that no other package has to. It must not know
// the store or the steps of an update, and decides nothing about who owns an object.
package provider

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/markers"
)

// Call passes a call of the engine's on to the provider.
type Call[Request, Response any] = func(context.Context, *Request) (*Response, error)

// Connect returns a client for a configured provider. It may have to start a process.
type Connect = func() (rpc.ResourceProviderClient, error)

// Plugin is one provider process that the job runs for the engine.
type Plugin interface {
	// Path is the real executable.
	Path() string
	// Attached reports whether the job started the process, and not the engine with its own environment.
	Attached() bool
	// Client reaches the process, and is nil once that has ended.
	Client() rpc.ResourceProviderClient
	// StartAgain starts another such process, for the host alone. It lasts until ctx ends.
	StartAgain(ctx context.Context) (client rpc.ResourceProviderClient, engineAddress string, err error)
	// Catalog returns what the job has cached, or can get without the provider, or else nil.
	Catalog(ctx context.Context, key protocol.CatalogKey) (*markers.Catalog, error)
	// KeepCatalog caches, if it can.
	KeepCatalog(ctx context.Context, key protocol.CatalogKey, catalog *markers.Catalog)
	// ListMarked runs a lister with the process's environment.
	ListMarked(ctx context.Context, request listers.Request) (listers.Listing, error)
}

// Instance is one provider with one configuration. It is safe for concurrent use.
type Instance struct {
	Plugin Plugin

	set    *Set
	survey survey
	// cancelled ends when the engine tells the provider to give up. That does not end the calls that are open.
	cancelled context.Context
	cancel    context.CancelFunc
	// acceptsSecrets is known only for an instance that [Set.StartStored] has started.
	acceptsSecrets bool

	mu    sync.Mutex
	setup setup
	// updateID is that of the update during which the engine configured it.
	updateID string
}

// setup holds the calls that made an instance what it is. Making them again in a new process gives another like it.
type setup struct {
	handshake     *rpc.ProviderHandshakeRequest
	parameterizes []*rpc.ParameterizeRequest
	configure     *rpc.ConfigureRequest
}

func (p *Instance) currentSetup() setup {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.setup
}

// NoteHandshake remembers a handshake that has succeeded.
func (p *Instance) NoteHandshake(request *rpc.ProviderHandshakeRequest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.setup.handshake = request
}

// NoteParameters remembers parameters that the provider has accepted.
func (p *Instance) NoteParameters(request *rpc.ParameterizeRequest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.setup.parameterizes = append(p.setup.parameterizes, request)
}

// NoteConfigured remembers a configuration that the provider has accepted, and makes the instance one of its set.
// updateID is empty outside any update.
func (p *Instance) NoteConfigured(request *rpc.ConfigureRequest, updateID string) {
	p.mu.Lock()
	p.setup.configure, p.updateID = request, updateID
	p.mu.Unlock()
	p.set.add(p)
}

// URN is that of the provider's resource. It is empty until the instance is configured.
func (p *Instance) URN() resource.URN { return resource.URN(p.currentSetup().configure.GetUrn()) }

// ID is that of the provider's resource, by which the states of its resources refer to it.
func (p *Instance) ID() string { return p.currentSetup().configure.GetId() }

// Config returns the provider's configuration.
func (p *Instance) Config() *structpb.Struct { return p.currentSetup().configure.GetArgs() }

// Parameterized reports whether the instance stands for a package other than its plugin's.
func (p *Instance) Parameterized() bool { return len(p.currentSetup().parameterizes) > 0 }

// Serves reports whether the engine configured the instance during that update. A nil instance serves none.
func (p *Instance) Serves(updateID string) bool {
	if p == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.updateID == updateID
}

// Cancel notes that the engine has told the provider to give up, as it does after a Ctrl-C.
func (p *Instance) Cancel() { p.cancel() }

// IsCancelled reports whether [Instance.Cancel] has been called.
func (p *Instance) IsCancelled() bool { return p.cancelled.Err() != nil }

// UntilCancelled returns a context that also ends when [Instance.Cancel] is called.
func (p *Instance) UntilCancelled(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(p.cancelled, cancel)
	return ctx, func() { stop(); cancel() }
}

// Client returns a client for the instance's own process. It is a [Connect].
func (p *Instance) Client() (rpc.ResourceProviderClient, error) {
	if client := p.Plugin.Client(); client != nil {
		return client, nil
	}
	return nil, errors.New("the provider has ended")
}

// Another returns a way to reach a second process with the instance's configuration. That is started when it is first
// asked for, and lasts until ctx ends.
func (p *Instance) Another(ctx context.Context) Connect {
	return sync.OnceValues(func() (rpc.ResourceProviderClient, error) {
		client, _, err := p.start(ctx)
		return client, err
	})
}

// start starts a process, and makes the calls of the instance's setup.
func (p *Instance) start(ctx context.Context) (_ rpc.ResourceProviderClient, acceptsSecrets bool, _ error) {
	setup := p.currentSetup()
	client, engineAddress, err := p.Plugin.StartAgain(ctx)
	if err != nil {
		return nil, false, fmt.Errorf("start the provider: %w", err)
	}
	var shaken *rpc.ProviderHandshakeResponse
	if handshake := proto.CloneOf(setup.handshake); handshake != nil {
		handshake.EngineAddress = engineAddress
		handshake.MapperTarget, handshake.LoaderTarget, handshake.ResolverTarget = nil, nil, nil
		// Older providers have no handshake.
		if shaken, err = client.Handshake(ctx, handshake); err != nil && status.Code(err) != codes.Unimplemented {
			return nil, false, err
		}
	}
	for _, parameterize := range setup.parameterizes {
		if _, err := client.Parameterize(ctx, parameterize); err != nil {
			return nil, false, err
		}
	}
	configured, err := client.Configure(ctx, setup.configure)
	return client, shaken.GetAcceptSecrets() || configured.GetAcceptSecrets(), err
}

// Sendable returns properties in the form that the provider takes: with their secrets unwrapped, unless it accepts those.
func (p *Instance) Sendable(properties *structpb.Struct) *structpb.Struct {
	if p.acceptsSecrets {
		return properties
	}
	return props.Plain(properties)
}
