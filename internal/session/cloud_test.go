package session_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

const (
	queueType    = "aws:sqs/queue:Queue"
	providerType = "pulumi:providers:aws"
)

var (
	stack      = records.Stack{Project: "shop", Name: "dev"}
	passphrase = apitype.SecretsProvidersV1{Type: "passphrase", State: []byte(`{"salt":"v1:test"}`)}
	errCloud   = status.Error(codes.Unknown, "the cloud said no")
)

// agent is a job whose ciphertexts are their plaintexts, and then "#" and a nonce.
type agent struct{}

func (agent) StackOpened(context.Context, records.Stack, apitype.SecretsProvidersV1) error {
	return nil
}

func (agent) NewSecrets(context.Context, records.Stack) (apitype.SecretsProvidersV1, error) {
	return passphrase, nil
}

func (agent) Decrypt(_ context.Context, _ apitype.SecretsProvidersV1, ciphertext string) (string, error) {
	plaintext, _, _ := strings.Cut(ciphertext, "#")
	return plaintext, nil
}

func (agent) Encrypt(_ context.Context, _ apitype.SecretsProvidersV1, plaintext string) (string, error) {
	return base64.StdEncoding.EncodeToString([]byte(plaintext)) + "#0", nil
}

func (agent) Notify(context.Context, string) {}

func (agent) Progress(context.Context, string) {}

// cloud holds live objects' properties by ID.
type cloud struct {
	mu      sync.Mutex
	objects map[string]map[string]any
	made    int
	// beforeRead, if set, is called with the ID of each object that a provider is asked to read.
	beforeRead func(id string)
}

func newCloud() *cloud { return &cloud{objects: map[string]map[string]any{}} }

func (c *cloud) get(id string) map[string]any {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.objects[id])
}

// put creates an object if id is empty, and deletes one if properties is nil.
func (c *cloud) put(id string, properties map[string]any) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if id == "" {
		c.made++
		id = fmt.Sprintf("id-%03d", c.made)
	}
	if c.objects[id] = properties; properties == nil {
		delete(c.objects, id)
	}
	return id
}

func (c *cloud) read(request *rpc.ReadRequest) *rpc.ReadResponse {
	if c.beforeRead != nil {
		c.beforeRead(request.Id)
	}
	if object := c.get(request.Id); object != nil {
		return &rpc.ReadResponse{Id: request.Id, Properties: toStruct(object)}
	}
	return &rpc.ReadResponse{}
}

func toStruct(properties map[string]any) *structpb.Struct {
	converted, err := structpb.NewStruct(properties)
	if err != nil {
		panic(err)
	}
	return converted
}

// plugin is what the host itself sees of a provider.
type plugin struct {
	rpc.ResourceProviderClient
	cloud *cloud
}

func (plugin) Path() string                         { return "/plugins/aws" }
func (plugin) Attached() bool                       { return false }
func (p plugin) Client() rpc.ResourceProviderClient { return p }

func (p plugin) StartAgain(context.Context) (rpc.ResourceProviderClient, string, error) {
	return p, "", nil
}

func (plugin) Configure(context.Context, *rpc.ConfigureRequest, ...grpc.CallOption) (*rpc.ConfigureResponse, error) {
	return &rpc.ConfigureResponse{}, nil
}

func (p plugin) Read(_ context.Context, request *rpc.ReadRequest, _ ...grpc.CallOption) (*rpc.ReadResponse, error) {
	return p.cloud.read(request), nil
}

func (plugin) GetMapping(context.Context, *rpc.GetMappingRequest, ...grpc.CallOption) (*rpc.GetMappingResponse, error) {
	return &rpc.GetMappingResponse{Data: []byte(`{"resources": {"aws_sqs_queue": {"tok": "` + queueType + `"}},
		"provider": {"resources": {"aws_sqs_queue": {"tags": {"type": 6, "optional": true}}}}}`)}, nil
}

func (plugin) GetPluginInfo(context.Context, *emptypb.Empty, ...grpc.CallOption) (*rpc.PluginInfo, error) {
	return &rpc.PluginInfo{}, nil
}

func (plugin) Catalog(context.Context, protocol.CatalogKey) (*markers.Catalog, error) {
	return nil, nil
}
func (plugin) KeepCatalog(context.Context, protocol.CatalogKey, *markers.Catalog) {}

func (plugin) ListMarked(context.Context, listers.Request) (listers.Listing, error) {
	return listers.Listing{Gaps: []listers.Gap{{Why: "this cloud has no index"}}}, nil
}
