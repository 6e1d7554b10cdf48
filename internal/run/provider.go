package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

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

// Provider is one provider instance. Its hooks stand between it and the engine.
type Provider struct {
	session *Session
	plugin  Plugin
	survey  survey
	// cancelled ends when the engine tells the provider to give up. It does not end the calls that are open.
	cancelled context.Context
	cancel    context.CancelFunc

	mu sync.Mutex
	// These calls made the instance what it is, and can make another like it.
	handshake     *rpc.ProviderHandshakeRequest
	parameterizes []*rpc.ParameterizeRequest
	configure     *rpc.ConfigureRequest
	// configuredIn is the update during which it was configured.
	configuredIn *Update
	// acceptsSecrets is known only of a [standalone] instance.
	acceptsSecrets bool
}

// NewProvider adds an instance to the session.
func (s *Session) NewProvider(plugin Plugin) *Provider {
	p := &Provider{session: s, plugin: plugin}
	p.cancelled, p.cancel = context.WithCancel(context.Background())
	return p
}

// Parameterized reports whether the instance stands for a package other than its plugin's.
func (p *Provider) Parameterized() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.parameterizes) > 0
}

type providerIdentity struct {
	urn resource.URN
	id  string
}

func (p *Provider) identity() providerIdentity {
	p.mu.Lock()
	defer p.mu.Unlock()
	return providerIdentity{urn: resource.URN(p.configure.GetUrn()), id: p.configure.GetId()}
}

func (p *Provider) config() *structpb.Struct {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.configure.GetArgs()
}

func (s *Session) allProviders() []*Provider {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.providers)
}

// providerOf returns the instance that was last configured as a state's provider, or nil.
func (s *Session) providerOf(state *records.State) *Provider {
	// The ID alone decides: an alias changes a provider's URN in the middle of an update.
	_, id := state.ProviderURN()
	for _, p := range slices.Backward(s.allProviders()) {
		if p.identity().id == id {
			return p
		}
	}
	return nil
}

func (p *Provider) serves(u *Update) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.configuredIn == u
}

// connect returns a client for the instance. If the engine has closed it, the client is for another
// with the same configuration, which lasts until ctx ends.
func (p *Provider) connect(ctx context.Context, u *Update) (rpc.ResourceProviderClient, error) {
	// By the time a preview completes, its providers are closed or closing.
	if client := p.plugin.Client(); client != nil && p.serves(u) && !u.dryRun() {
		return client, nil
	}
	return p.startAgain(ctx)
}

func (p *Provider) startAgain(ctx context.Context) (rpc.ResourceProviderClient, error) {
	client, _, err := p.startConfigured(ctx)
	return client, err
}

// startConfigured starts a process, and makes the calls that made the instance.
func (p *Provider) startConfigured(ctx context.Context) (_ rpc.ResourceProviderClient, acceptsSecrets bool, _ error) {
	p.mu.Lock()
	handshake, parameterizes, configure := proto.CloneOf(p.handshake), slices.Clone(p.parameterizes), p.configure
	p.mu.Unlock()
	client, engineAddress, err := p.plugin.StartAgain(ctx)
	if err != nil {
		return nil, false, fmt.Errorf("start the provider: %w", err)
	}
	var shaken *rpc.ProviderHandshakeResponse
	if handshake != nil {
		handshake.EngineAddress = engineAddress
		handshake.MapperTarget, handshake.LoaderTarget, handshake.ResolverTarget = nil, nil, nil
		// Older providers have no handshake.
		if shaken, err = client.Handshake(ctx, handshake); err != nil && status.Code(err) != codes.Unimplemented {
			return nil, false, err
		}
	}
	for _, parameterize := range parameterizes {
		if _, err := client.Parameterize(ctx, parameterize); err != nil {
			return nil, false, err
		}
	}
	configured, err := client.Configure(ctx, configure)
	return client, shaken.GetAcceptSecrets() || configured.GetAcceptSecrets(), err
}

func (p *Provider) liveClient() (rpc.ResourceProviderClient, error) {
	if client := p.plugin.Client(); client != nil {
		return client, nil
	}
	return nil, errors.New("the provider has ended")
}

// standIn returns a provider with the configuration that a state's has in the records, for when the engine
// has not started that one. It borrows the plugin of another instance of the package, and is nil if there is none.
func (u *Update) standIn(state *records.State) *Provider {
	stored := u.managed(state).provider
	if stored == nil || mapsEnvironment(stored) {
		return nil
	}
	for _, sibling := range slices.Backward(u.session.allProviders()) {
		urn := sibling.identity().urn
		if !urn.IsValid() || urn.Type() != stored.Type || slices.ContainsFunc(u.journal.States(urn), mapsEnvironment) {
			continue
		}
		sibling.mu.Lock()
		defer sibling.mu.Unlock()
		configure, err := u.configuration(stored, proto.CloneOf(sibling.configure))
		if err != nil {
			return nil
		}
		return &Provider{session: u.session, plugin: sibling.plugin, handshake: sibling.handshake, parameterizes: sibling.parameterizes, configure: configure}
	}
	return nil
}

// configuration fills in a request with what a provider's state holds.
func (o *openStack) configuration(stored *records.State, request *rpc.ConfigureRequest) (*rpc.ConfigureRequest, error) {
	config, err := o.forProvider(stored.Inputs)
	if err != nil {
		return nil, err
	}
	delete(config.Fields, "__internal")
	request.Args, request.Urn, request.Id = config, new(string(stored.URN)), new(string(stored.ID))
	request.Variables = variablesOf(stored.Type.Name(), config) //nolint:staticcheck // older providers read nothing else
	return request, nil
}

func variablesOf(pkg tokens.TypeName, config *structpb.Struct) map[string]string {
	variables := map[string]string{}
	for key, value := range config.Fields {
		if text, err := value.MarshalJSON(); err == nil && key != "version" {
			variables[string(pkg)+":config:"+key] = cmp.Or(value.GetStringValue(), string(text))
		}
	}
	return variables
}

// mapsEnvironment reports whether a provider's process gets variables, and so perhaps credentials, of its own.
func mapsEnvironment(provider *records.State) bool {
	internal, _ := provider.Inputs["__internal"].(map[string]any)
	mappings, _ := internal["envVarMappings"].(map[string]any)
	return len(mappings) > 0
}

// describe is an error's text without gRPC's wrapping.
func describe(err error) string { return status.Convert(err).Message() }
