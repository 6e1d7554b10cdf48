package run

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"sync"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/markers"
)

// catalogLoad is what one plugin has said of which of its types take markers. It is asked for at most once.
type catalogLoad struct {
	// latest is the catalog from the job's cache, until the provider has been asked.
	latest atomic.Pointer[markers.Catalog]

	fromCache, fromProvider sync.Once
	key                     protocol.CatalogKey
	wasCached               bool
	cacheErr, providerErr   error
}

type connector = func() (rpc.ResourceProviderClient, error)

// describeType says what the provider says of a type of a marked family.
func (p *Provider) describeType(ctx context.Context, resourceType tokens.Type, connect connector) (markers.Type, error) {
	catalog, err := p.catalog(ctx, resourceType, connect)
	if err != nil {
		return markers.Type{}, err
	}
	described, _ := catalog.Type(resourceType)
	return described, nil
}

// catalogLoad is shared by the instances of one plugin with the same parameters.
func (p *Provider) catalogLoad() *catalogLoad {
	s, name := p.session, p.plugin.Path()+"\x00"+p.parameters()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.catalogs[name] == nil {
		s.catalogs[name] = &catalogLoad{}
	}
	return s.catalogs[name]
}

// loadedCatalog returns what is already known of the provider's types, or nil.
func (p *Provider) loadedCatalog() *markers.Catalog { return p.catalogLoad().latest.Load() }

// catalog returns the provider's description of its types. It tries the job's cache first. If the cached catalog lacks
// the wanted type, it asks the provider after all, since a local build may change and keep its version.
func (p *Provider) catalog(ctx context.Context, wanted tokens.Type, connect connector) (*markers.Catalog, error) {
	family := markers.FamilyOf(wanted)
	if family.Source == markers.ByToken {
		return family.Parse(nil)
	}
	// Other calls share the answer, so this one's cancellation must not spoil it.
	ctx, load := context.WithoutCancel(ctx), p.catalogLoad()
	warnIfFailed := func(err error) error {
		if err != nil {
			p.session.warn("the schema of %s could not be read, so its new resources get no markers, "+
				"and are deleted on their records' word: %s", p.plugin.Path(), describe(err))
		}
		return err
	}
	load.fromCache.Do(func() {
		load.key = protocol.CatalogKey{Package: family.Package, Parameters: p.parameters()}
		load.cacheErr = warnIfFailed(load.readCache(ctx, p.plugin, connect))
	})
	// The job reads a plugin's metadata from its files, and the provider itself has no more to say.
	if load.has(wanted) || load.cacheErr != nil || load.wasCached && family.Source == markers.Metadata {
		return load.latest.Load(), load.cacheErr
	}
	load.fromProvider.Do(func() { load.providerErr = warnIfFailed(load.askProvider(ctx, p.plugin, family, connect)) })
	return load.latest.Load(), load.providerErr
}

func (l *catalogLoad) has(resourceType tokens.Type) (known bool) {
	if catalog := l.latest.Load(); catalog != nil {
		_, known = catalog.Type(resourceType)
	}
	return known
}

func (l *catalogLoad) readCache(ctx context.Context, plugin Plugin, connect connector) error {
	client, err := connect()
	if err != nil {
		return err
	}
	// A provider that does not tell its version has nothing cached.
	info, _ := client.GetPluginInfo(ctx, &emptypb.Empty{})
	l.key.Version = info.GetVersion()
	catalog, err := plugin.Catalog(ctx, l.key)
	l.latest.Store(catalog)
	l.wasCached = catalog != nil
	return err
}

func (l *catalogLoad) askProvider(ctx context.Context, plugin Plugin, family *markers.Family, connect connector) error {
	client, err := connect()
	if err != nil {
		return err
	}
	var source []byte
	if family.Source == markers.Schema {
		var schema *rpc.GetSchemaResponse
		schema, err = client.GetSchema(ctx, &rpc.GetSchemaRequest{})
		source = []byte(schema.GetSchema())
	} else {
		var mapping *rpc.GetMappingResponse
		mapping, err = client.GetMapping(ctx, &rpc.GetMappingRequest{Key: markers.MappingKey})
		source = mapping.GetData()
	}
	if err != nil {
		return err
	}
	catalog, err := family.Parse(source)
	if err == nil {
		l.latest.Store(catalog)
		plugin.KeepCatalog(ctx, l.key, catalog)
	}
	return err
}

func (p *Provider) parameters() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.parameterizes) == 0 {
		return ""
	}
	digest := sha256.New()
	for _, parameterize := range p.parameterizes {
		encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(parameterize)
		digest.Write(encoded)
	}
	return hex.EncodeToString(digest.Sum(nil)[:8])
}
