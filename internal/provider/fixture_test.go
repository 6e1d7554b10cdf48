package provider

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/outcome"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/markers"
)

type obj = map[string]any

const queueURN resource.URN = "urn:pulumi:dev::shop::aws:sqs/queue:Queue::jobs"

var errBroken = errors.New("broken")

func toStruct(t *testing.T, properties obj) *structpb.Struct {
	t.Helper()
	converted, err := structpb.NewStruct(properties)
	require.NoError(t, err)
	return converted
}

func secretHush() obj { return obj{sig.Key: sig.Secret, "value": "hush"} }

// initFailed returns the error by which a provider says that an object exists and is not ready.
func initFailed(t *testing.T, state *rpc.ErrorResourceInitFailed) error {
	t.Helper()
	failure, err := status.New(codes.Unknown, "never became ready").WithDetails(state)
	require.NoError(t, err)
	return failure.Err()
}

func newSet() *Set {
	quiet := slog.New(slog.DiscardHandler)
	return NewSet(outcome.New(nil, func(error) {}, quiet), quiet, false)
}

func warningsOf(p *Instance) []string { return p.set.report.Outcome().Warnings }

func providerURN(pkg, name string) string {
	return "urn:pulumi:dev::shop::pulumi:providers:" + pkg + "::" + name
}

// configured returns an instance that the engine has configured, in a set of its own.
func configured(plugin Plugin, pkg string, config *structpb.Struct) *Instance {
	p := newSet().New(plugin)
	p.NoteConfigured(&rpc.ConfigureRequest{Urn: new(providerURN(pkg, "main")), Id: new("main-id"), Args: config}, "update-1")
	return p
}

// fakeProcess is a provider process that notes what it is asked.
type fakeProcess struct {
	rpc.ResourceProviderClient
	// fails has the error for each method that is to fail.
	fails map[string]error
	// description is its answer to GetSchema and to GetMapping.
	description                            string
	live                                   *rpc.ReadResponse
	secretsByHandshake, secretsByConfigure bool

	calls         []string
	handshake     *rpc.ProviderHandshakeRequest
	parameterizes []*rpc.ParameterizeRequest
	configure     *rpc.ConfigureRequest
	read          *rpc.ReadRequest
}

func (f *fakeProcess) connect() (rpc.ResourceProviderClient, error) { return f, nil }

func cannotConnect() (rpc.ResourceProviderClient, error) { return nil, errBroken }

func answer[Response any](ctx context.Context, f *fakeProcess, method string, response *Response) (*Response, error) {
	f.calls = append(f.calls, method)
	if err := f.fails[method]; err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return response, nil
}

func (f *fakeProcess) Handshake(ctx context.Context, request *rpc.ProviderHandshakeRequest, _ ...grpc.CallOption) (*rpc.ProviderHandshakeResponse, error) {
	f.handshake = request
	return answer(ctx, f, "Handshake", &rpc.ProviderHandshakeResponse{AcceptSecrets: f.secretsByHandshake})
}

func (f *fakeProcess) Parameterize(ctx context.Context, request *rpc.ParameterizeRequest, _ ...grpc.CallOption) (*rpc.ParameterizeResponse, error) {
	f.parameterizes = append(f.parameterizes, request)
	return answer(ctx, f, "Parameterize", &rpc.ParameterizeResponse{})
}

func (f *fakeProcess) Configure(ctx context.Context, request *rpc.ConfigureRequest, _ ...grpc.CallOption) (*rpc.ConfigureResponse, error) {
	f.configure = request
	return answer(ctx, f, "Configure", &rpc.ConfigureResponse{AcceptSecrets: f.secretsByConfigure})
}

func (f *fakeProcess) Read(ctx context.Context, request *rpc.ReadRequest, _ ...grpc.CallOption) (*rpc.ReadResponse, error) {
	f.read = request
	return answer(ctx, f, "Read", f.live)
}

func (f *fakeProcess) GetPluginInfo(ctx context.Context, _ *emptypb.Empty, _ ...grpc.CallOption) (*rpc.PluginInfo, error) {
	return answer(ctx, f, "GetPluginInfo", &rpc.PluginInfo{Version: "7.1.0"})
}

func (f *fakeProcess) GetSchema(ctx context.Context, _ *rpc.GetSchemaRequest, _ ...grpc.CallOption) (*rpc.GetSchemaResponse, error) {
	return answer(ctx, f, "GetSchema", &rpc.GetSchemaResponse{Schema: f.description})
}

func (f *fakeProcess) GetMapping(ctx context.Context, request *rpc.GetMappingRequest, _ ...grpc.CallOption) (*rpc.GetMappingResponse, error) {
	return answer(ctx, f, "GetMapping "+request.Key, &rpc.GetMappingResponse{Data: []byte(f.description)})
}

// fakePlugin is the job's side of one plugin. It is its own [Finder].
type fakePlugin struct {
	Plugin
	path string
	// running is the engine's process, and next is the one that StartAgain gives.
	running                     rpc.ResourceProviderClient
	next                        *fakeProcess
	findErr, startErr, cacheErr error
	cache                       map[protocol.CatalogKey]*markers.Catalog
	// lister gives each listing. Without it, nothing is found and there is no gap.
	lister func(context.Context) (listers.Listing, error)

	spec     protocol.PluginSpec
	starts   int
	listings []listers.Request
}

func (f *fakePlugin) FindPlugin(_ context.Context, spec protocol.PluginSpec) (Plugin, error) {
	f.spec = spec
	return f, f.findErr
}

func (f *fakePlugin) Path() string { return f.path }

func (f *fakePlugin) Client() rpc.ResourceProviderClient { return f.running }

func (f *fakePlugin) StartAgain(context.Context) (rpc.ResourceProviderClient, string, error) {
	f.starts++
	return f.next, "the job's engine", f.startErr
}

func (f *fakePlugin) Catalog(_ context.Context, key protocol.CatalogKey) (*markers.Catalog, error) {
	return f.cache[key], f.cacheErr
}

func (f *fakePlugin) KeepCatalog(_ context.Context, key protocol.CatalogKey, catalog *markers.Catalog) {
	if f.cache == nil {
		f.cache = map[protocol.CatalogKey]*markers.Catalog{}
	}
	f.cache[key] = catalog
}

func (f *fakePlugin) ListMarked(ctx context.Context, request listers.Request) (listers.Listing, error) {
	f.listings = append(f.listings, request)
	if f.lister == nil {
		return listers.Listing{}, nil
	}
	return f.lister(ctx)
}

func parameters(arg string) *rpc.ParameterizeRequest {
	return &rpc.ParameterizeRequest{Parameters: &rpc.ParameterizeRequest_Args{Args: &rpc.ParameterizeRequest_ParametersArgs{Args: []string{arg}}}}
}
