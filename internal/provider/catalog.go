package provider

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

// This file learns from a provider which of its types take tags, and how their objects are named.

// catalogLoad is what one plugin has said of which of its types take markers. It is asked for at most once.
type catalogLoad struct {
	// latest is the catalog from the job's cache, until the provider has been asked.
	latest atomic.Pointer[markers.Catalog]

	fromCache, fromProvider sync.Once
	key                     protocol.CatalogKey
	wasCached               bool
	cacheErr, providerErr   error
}

// DescribeType says what the provider says of a type of a marked family.
func (p *Instance) DescribeType(ctx context.Context, resourceType tokens.Type, connect Connect) (markers.Type, error) {
	catalog, err := p.Catalog(ctx, resourceType, connect)
	if err != nil {
		return markers.Type{}, err
	}
	described, _ := catalog.Type(resourceType)
	return described, nil
}

func (p *Instance) catalogLoad() *catalogLoad {
	load, _ := p.set.catalogs.GetOrSet(p.Plugin.Path()+"\x00"+p.parameters(), func() *catalogLoad { return &catalogLoad{} })
	return load
}

// LoadedCatalog returns what is already known of the provider's types, or nil.
func (p *Instance) LoadedCatalog() *markers.Catalog { return p.catalogLoad().latest.Load() }

// Catalog returns the provider's description of its types. It tries the job's cache first. If the cached catalog lacks
// the wanted type, it asks the provider after all, since a local build may change and keep its version.
func (p *Instance) Catalog(ctx context.Context, wanted tokens.Type, connect Connect) (*markers.Catalog, error) {
	family := markers.FamilyOf(wanted)
	if family.Source == markers.ByToken {
		return family.Parse(nil)
	}
	// Other calls share the answer, so this one's cancellation must not spoil it.
	ctx, load := context.WithoutCancel(ctx), p.catalogLoad()
	warnIfFailed := func(err error) error {
		if err != nil {
			p.set.report.Warn("the schema of %s could not be read, so its new resources get no markers, "+
				"and are deleted on their records' word: %s", p.Plugin.Path(), Message(err))
		}
		return err
	}
	load.fromCache.Do(func() {
		load.key = protocol.CatalogKey{Package: family.Package, Parameters: p.parameters()}
		load.cacheErr = warnIfFailed(load.readCache(ctx, p.Plugin, connect))
	})
	// The job reads a plugin's metadata from its files, and the provider itself has no more to say.
	if load.has(wanted) || load.cacheErr != nil || load.wasCached && family.Source == markers.Metadata {
		return load.latest.Load(), load.cacheErr
	}
	load.fromProvider.Do(func() { load.providerErr = warnIfFailed(load.askProvider(ctx, p.Plugin, family, connect)) })
	return load.latest.Load(), load.providerErr
}

func (l *catalogLoad) has(resourceType tokens.Type) (known bool) {
	if catalog := l.latest.Load(); catalog != nil {
		_, known = catalog.Type(resourceType)
	}
	return known
}

func (l *catalogLoad) readCache(ctx context.Context, plugin Plugin, connect Connect) error {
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

func (l *catalogLoad) askProvider(ctx context.Context, plugin Plugin, family *markers.Family, connect Connect) error {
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

// parameters returns a digest of the instance's parameters, or "" if it has none.
func (p *Instance) parameters() string {
	parameterizes := p.currentSetup().parameterizes
	if len(parameterizes) == 0 {
		return ""
	}
	digest := sha256.New()
	for _, parameterize := range parameterizes {
		encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(parameterize)
		digest.Write(encoded)
	}
	return hex.EncodeToString(digest.Sum(nil)[:8])
}
