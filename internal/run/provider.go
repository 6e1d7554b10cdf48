package run

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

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
}

// Provider is one provider instance. Its methods in hooks.go stand between it and the engine.
type Provider struct {
	session *Session
	plugin  Plugin

	mu sync.Mutex
	// These calls made the instance what it is, and can make another like it.
	handshake     *rpc.ProviderHandshakeRequest
	parameterizes []*rpc.ParameterizeRequest
	configure     *rpc.ConfigureRequest
	// configuredIn is the update during which it was configured.
	configuredIn *Update
	unconfigured bool
}

// NewProvider adds an instance to the session.
func (s *Session) NewProvider(plugin Plugin) *Provider { return &Provider{session: s, plugin: plugin} }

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

// providerOf returns the instance that was last configured as a state's provider, or nil.
func (s *Session) providerOf(state *records.State) *Provider {
	s.mu.Lock()
	providers := slices.Clone(s.providers)
	s.mu.Unlock()
	// The ID alone decides: an alias changes a provider's URN in the middle of an update.
	_, id := state.ProviderURN()
	for _, p := range slices.Backward(providers) {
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
	p.mu.Lock()
	handshake, parameterizes, configure := proto.CloneOf(p.handshake), slices.Clone(p.parameterizes), p.configure
	unconfigured := p.unconfigured
	p.mu.Unlock()
	// By the time a preview completes, its providers are closed or closing.
	if client := p.plugin.Client(); client != nil && p.serves(u) && !u.dryRun() && !unconfigured {
		return client, nil
	}
	client, engineAddress, err := p.plugin.StartAgain(ctx)
	if err != nil {
		return nil, fmt.Errorf("start the provider again: %w", err)
	}
	if handshake != nil {
		handshake.EngineAddress = engineAddress
		handshake.MapperTarget, handshake.LoaderTarget, handshake.ResolverTarget = nil, nil, nil
		if _, err := client.Handshake(ctx, handshake); err != nil {
			return nil, err
		}
	}
	for _, parameterize := range parameterizes {
		if _, err := client.Parameterize(ctx, parameterize); err != nil {
			return nil, err
		}
	}
	_, err = client.Configure(ctx, configure)
	return client, err
}

// catalogLoad is the outcome of asking one plugin which of its types take markers.
type catalogLoad struct {
	once    sync.Once
	done    chan struct{}
	catalog *markers.Catalog
	err     error
}

// catalogLoad is shared by the instances of one plugin with the same parameters.
func (p *Provider) catalogLoad() *catalogLoad {
	key := sha256.New()
	key.Write([]byte(p.plugin.Path()))
	p.mu.Lock()
	for _, parameterize := range p.parameterizes {
		encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(parameterize)
		key.Write(encoded)
	}
	p.mu.Unlock()
	s, name := p.session, string(key.Sum(nil))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.catalogs[name] == nil {
		s.catalogs[name] = &catalogLoad{done: make(chan struct{})}
	}
	return s.catalogs[name]
}

func (p *Provider) catalog(ctx context.Context, connect func() (rpc.ResourceProviderClient, error)) (*markers.Catalog, error) {
	load := p.catalogLoad()
	load.once.Do(func() {
		defer close(load.done)
		client, err := connect()
		var mapping *rpc.GetMappingResponse
		if err == nil {
			// Other calls share the answer, so this one's cancellation must not spoil it.
			mapping, err = client.GetMapping(context.WithoutCancel(ctx), &rpc.GetMappingRequest{Key: markers.MappingKey})
		}
		if err == nil {
			load.catalog, err = markers.ParseMapping(mapping.GetData())
		}
		if load.err = err; err != nil {
			p.session.warn("the schema of %s could not be read, so its new resources get no markers, "+
				"and are deleted on their records' word: %s", p.plugin.Path(), describe(err))
		}
	})
	return load.catalog, load.err
}

func (p *Provider) liveClient() (rpc.ResourceProviderClient, error) {
	if client := p.plugin.Client(); client != nil {
		return client, nil
	}
	return nil, errors.New("the provider has ended")
}

// loadedCatalog returns what is already known of a state's provider, or nil.
func (s *Session) loadedCatalog(state *records.State) *catalogLoad {
	p := s.providerOf(state)
	if p == nil {
		return nil
	}
	load := p.catalogLoad()
	select {
	case <-load.done:
		return load
	default:
		return nil
	}
}

// describe is an error's text without gRPC's wrapping.
func describe(err error) string { return status.Convert(err).Message() }
