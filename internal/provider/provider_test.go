package provider

import (
	"context"
	"testing"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// oldProvider has no handshake.
type oldProvider struct {
	Plugin
	rpc.ResourceProviderClient
}

func (p oldProvider) StartAgain(context.Context) (rpc.ResourceProviderClient, string, error) {
	return p, "", nil
}

func TestAProviderWithNoHandshakeIsConfigured(t *testing.T) {
	p := &Instance{Plugin: oldProvider{}, setup: setup{handshake: &rpc.ProviderHandshakeRequest{}}}
	_, acceptsSecrets, err := p.start(t.Context())
	require.NoError(t, err)
	require.True(t, acceptsSecrets)
}

func (oldProvider) Handshake(context.Context, *rpc.ProviderHandshakeRequest, ...grpc.CallOption) (*rpc.ProviderHandshakeResponse, error) {
	return nil, status.Error(codes.Unimplemented, "unknown method Handshake")
}

func (oldProvider) Configure(context.Context, *rpc.ConfigureRequest, ...grpc.CallOption) (*rpc.ConfigureResponse, error) {
	return &rpc.ConfigureResponse{AcceptSecrets: true}, nil
}
