package run

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/markers"
)

// catalogLoad is the outcome of asking one plugin which of its types take markers.
type catalogLoad struct {
	mu      sync.Mutex
	catalog *markers.Catalog
	err     error
	// final is set once the answer is not just the cache's.
	final bool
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
func (p *Provider) loadedCatalog() *markers.Catalog {
	load := p.catalogLoad()
	load.mu.Lock()
	defer load.mu.Unlock()
	return load.catalog
}

// catalog reads a cached catalog again if it lacks the wanted type: a local build may change and keep its version.
func (p *Provider) catalog(ctx context.Context, wanted tokens.Type, connect connector) (*markers.Catalog, error) {
	family := markers.FamilyOf(wanted)
	if family.Source == markers.ByToken {
		return family.Parse(nil)
	}
	key, load := protocol.CatalogKey{Package: family.Package, Parameters: p.parameters()}, p.catalogLoad()
	load.mu.Lock()
	defer load.mu.Unlock()
	// Other calls share the answer, so this one's cancellation must not spoil it.
	ctx = context.WithoutCancel(ctx)
	for !load.final && !load.has(wanted) {
		if load.err = load.fill(ctx, p.plugin, family, key, connect); load.err != nil {
			load.final = true
			p.session.warn("the schema of %s could not be read, so its new resources get no markers, "+
				"and are deleted on their records' word: %s", p.plugin.Path(), describe(load.err))
		}
	}
	if load.has(wanted) {
		return load.catalog, nil
	}
	return load.catalog, load.err
}

func (l *catalogLoad) has(resourceType tokens.Type) (known bool) {
	if l.catalog != nil {
		_, known = l.catalog.Type(resourceType)
	}
	return known
}

// fill tries the job's cache the first time, and then the provider.
func (l *catalogLoad) fill(ctx context.Context, plugin Plugin, family *markers.Family, key protocol.CatalogKey, connect connector) error {
	client, err := connect()
	if err != nil {
		return err
	}
	// With no version, nothing is cached.
	info, _ := client.GetPluginInfo(ctx, &emptypb.Empty{})
	key.Version = info.GetVersion()
	if l.catalog == nil {
		l.final = family.Source == markers.Metadata
		if l.catalog, err = plugin.Catalog(ctx, key); err != nil || l.catalog != nil {
			return err
		}
	}
	l.final = true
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
		l.catalog = catalog
		plugin.KeepCatalog(ctx, key, catalog)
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
