// Package provider makes the calls to Pulumi providers that plunge needs for itself, as opposed to those that it passes on for the
// engine. It reads an object, learns which types take tags, has the cloud listed for a stack's objects, and interprets providers'
// errors. To do so it remembers how the engine set up each provider, and can start another process like it, or one from a stored state.
//
// It must not know the store or the steps of an update, and decides nothing about who owns an object.
//
// These terms are plunge's own:
//   - Markers are the tags or labels by which plunge writes on a cloud object which stack and resource own it.
//   - A family is a provider package whose objects get markers, such as aws or kubernetes. See [markers.Family].
//   - The job is the side of plunge that runs pulumi and the providers, and has the user's files and cloud credentials. This package
//     runs on the other side, the host, which may be another process. It reaches the job only through [Plugin] and [Finder].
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

// Call passes one of the engine's calls on to the provider. Code that intercepts a call is given one, to make the real call with.
type Call[Request, Response any] = func(context.Context, *Request) (*Response, error)

// Connect returns a client for a configured provider. It may have to start a process, so it is called only when there is a call to make.
type Connect = func() (rpc.ResourceProviderClient, error)

// Plugin is a provider's executable on the job's side, and the process of it that the engine uses, if there is one.
type Plugin interface {
	// Path is that of the provider's own executable, and not of the stub that plunge has the engine start in its place.
	Path() string
	// Attached reports whether the engine attached to a process that plunge started, as for a provider with a path in Pulumi.yaml.
	// Such a process lacks the environment that the engine would have given it.
	Attached() bool
	// Client returns a client for the process, or nil if that has ended or there never was one.
	Client() rpc.ResourceProviderClient
	// StartAgain starts a new, unconfigured process that the engine does not know of. It lasts until ctx ends. engineAddress is what
	// its handshake must give as the engine's address.
	StartAgain(ctx context.Context) (client rpc.ResourceProviderClient, engineAddress string, err error)
	// Catalog returns a catalog that the job has cached, or can get without the provider. It returns nil if the provider must be asked.
	Catalog(ctx context.Context, key protocol.CatalogKey) (*markers.Catalog, error)
	// KeepCatalog has the job cache a catalog for later commands. A failure is ignored, since those can ask the provider again.
	KeepCatalog(ctx context.Context, key protocol.CatalogKey, catalog *markers.Catalog)
	// ListMarked has the job list the objects that have a stack's marker, with the provider's environment and so its credentials.
	ListMarked(ctx context.Context, request listers.Request) (listers.Listing, error)
}

// Instance is one provider with one configuration. It is safe for concurrent use.
type Instance struct {
	Plugin Plugin

	set     *Set
	listing sharedListing
	guesser guesser
	// cancelled ends when the engine calls the provider's Cancel. That does not end the calls that are under way.
	cancelled context.Context
	cancel    context.CancelFunc
	// acceptsSecrets is known only for an instance that [Set.StartStored] has started.
	acceptsSecrets bool

	mu    sync.Mutex
	setup setup
	// updateID is the ID of the update during which the engine configured the instance, if any.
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

// NoteHandshake remembers a handshake that has succeeded, so that [Instance.SecondProcess] can repeat it.
func (p *Instance) NoteHandshake(request *rpc.ProviderHandshakeRequest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.setup.handshake = request
}

// NoteParameters remembers a Parameterize call that has succeeded, so that [Instance.SecondProcess] can repeat it.
func (p *Instance) NoteParameters(request *rpc.ParameterizeRequest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.setup.parameterizes = append(p.setup.parameterizes, request)
}

// NoteConfigured remembers a configuration that the provider has accepted. From then on, [Set.All] and [Set.Of] find the instance.
// updateID is empty outside any update.
func (p *Instance) NoteConfigured(request *rpc.ConfigureRequest, updateID string) {
	p.mu.Lock()
	p.setup.configure, p.updateID = request, updateID
	p.mu.Unlock()
	p.set.add(p)
}

// URN returns the URN of the provider resource. It is empty until the instance is configured.
func (p *Instance) URN() resource.URN { return resource.URN(p.currentSetup().configure.GetUrn()) }

// ID returns the ID of the provider resource, by which the states of its resources refer to it.
func (p *Instance) ID() string { return p.currentSetup().configure.GetId() }

// Config returns the provider's configuration.
func (p *Instance) Config() *structpb.Struct { return p.currentSetup().configure.GetArgs() }

// Parameterized reports whether the plugin was given parameters, which make it serve a package other than its own.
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

// Client returns a client for the plugin's running process, and fails if that has ended. It is a [Connect].
func (p *Instance) Client() (rpc.ResourceProviderClient, error) {
	if client := p.Plugin.Client(); client != nil {
		return client, nil
	}
	return nil, errors.New("the provider has ended")
}

// SecondProcess returns a [Connect] for a second process with the instance's configuration, for calls that cannot rely on the engine's
// process, which the engine may close. The process is started at the first call, and lasts until ctx ends. A failed start is not retried.
func (p *Instance) SecondProcess(ctx context.Context) Connect {
	return sync.OnceValues(func() (rpc.ResourceProviderClient, error) {
		client, _, err := p.start(ctx)
		return client, err
	})
}

// start starts a new process, and repeats in it the calls of the instance's setup: Handshake, Parameterize and Configure.
func (p *Instance) start(ctx context.Context) (_ rpc.ResourceProviderClient, acceptsSecrets bool, _ error) {
	setup := p.currentSetup()
	client, engineAddress, err := p.Plugin.StartAgain(ctx)
	if err != nil {
		return nil, false, fmt.Errorf("start the provider: %w", err)
	}
	var handshakeResponse *rpc.ProviderHandshakeResponse
	if handshake := proto.CloneOf(setup.handshake); handshake != nil {
		handshake.EngineAddress = engineAddress
		// These are addresses of the real engine's services, and that engine does not know of the new process.
		handshake.MapperTarget, handshake.LoaderTarget, handshake.ResolverTarget = nil, nil, nil
		// Older providers have no handshake.
		if handshakeResponse, err = client.Handshake(ctx, handshake); err != nil && status.Code(err) != codes.Unimplemented {
			return nil, false, err
		}
	}
	for _, parameterize := range setup.parameterizes {
		if _, err := client.Parameterize(ctx, parameterize); err != nil {
			return nil, false, err
		}
	}
	configured, err := client.Configure(ctx, setup.configure)
	return client, handshakeResponse.GetAcceptSecrets() || configured.GetAcceptSecrets(), err
}

// Sendable returns properties in a form that the provider takes. Their secrets are unwrapped unless the provider is known to accept
// secrets, which is known only of an instance that [Set.StartStored] has started.
func (p *Instance) Sendable(properties *structpb.Struct) *structpb.Struct {
	if p.acceptsSecrets {
		return properties
	}
	return props.Plain(properties)
}
