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

// This file gets a provider's catalog, which says of each of its types whether it takes markers, where they go, and which input is its name.

// catalogLoad is the loading of one plugin's catalog. In one command, the job's cache and the provider are each asked at most once,
// and a failure is remembered as an answer is.
type catalogLoad struct {
	// latest is the catalog from the job's cache, until the provider has been asked.
	latest atomic.Pointer[markers.Catalog]

	fromCache, fromProvider sync.Once
	key                     protocol.CatalogKey
	wasCached               bool
	cacheErr, providerErr   error
}

// DescribeType returns the catalog's entry for a type, which must belong to a family. A type that the provider does not have is not an
// error: it is described as one that takes no markers.
func (p *Instance) DescribeType(ctx context.Context, resourceType tokens.Type, connect Connect) (markers.Type, error) {
	catalog, err := p.Catalog(ctx, resourceType, connect)
	if err != nil {
		return markers.Type{}, err
	}
	described, _ := catalog.Type(resourceType)
	return described, nil
}

func (p *Instance) catalogLoad() *catalogLoad {
	load, _ := p.set.catalogs.GetOrSet(p.Plugin.Path()+"\x00"+p.parametersDigest(), func() *catalogLoad { return &catalogLoad{} })
	return load
}

// LoadedCatalog returns the catalog if [Instance.Catalog] has already had to load it, or else nil. It makes no call.
func (p *Instance) LoadedCatalog() *markers.Catalog { return p.catalogLoad().latest.Load() }

// Catalog returns the catalog of the provider's types. It tries the job's cache first, which goes by the provider's version. If the cached
// catalog lacks the wanted type, it asks the provider after all, since a local build may gain types and keep its version.
//
// wanted must belong to a family. If the catalog cannot be had, Catalog warns the user as well as returning the error.
func (p *Instance) Catalog(ctx context.Context, wanted tokens.Type, connect Connect) (*markers.Catalog, error) {
	family := markers.FamilyOf(wanted)
	// Such a family, as kubernetes is, describes a type by its token alone, so there is nothing to load.
	if family.Source == markers.ByToken {
		return family.Parse(nil)
	}
	// Other calls share the answer, so this one's cancellation must not spoil it.
	ctx, load := context.WithoutCancel(ctx), p.catalogLoad()
	warnIfFailed := func(err error) error {
		if err != nil {
			p.set.report.Warn("the schema of %s could not be read, so its new resources get no markers, "+
				"and are deleted whenever the state says so: %s\n"+
				"Fix the cause. The next `plunge up` then marks those that can carry markers.", p.Plugin.Path(), Message(err))
		}
		return err
	}
	load.fromCache.Do(func() {
		load.key = protocol.CatalogKey{Package: family.Package, Parameters: p.parametersDigest()}
		load.cacheErr = warnIfFailed(load.readCache(ctx, p.Plugin, connect))
	})
	// The catalog of a Metadata family, as aws-native is, comes from a file that the job reads or downloads. The provider cannot add to
	// that, so it is not asked even for a type that is missing.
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

// readCache asks the provider for its version, which completes the key, and then the job for the catalog under that key.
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

// askProvider builds the catalog from the provider's schema, or from a bridged provider's Terraform mapping, and has the job cache it.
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

// parametersDigest returns a digest of the instance's parameters, or "" if it has none. With other parameters, a plugin has other types.
func (p *Instance) parametersDigest() string {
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
