package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// withoutHandshake is the provider under [simcloud.NoHandshakeVariable].
type withoutHandshake struct{ *server }

func (withoutHandshake) Handshake(context.Context, *rpc.ProviderHandshakeRequest) (*rpc.ProviderHandshakeResponse, error) {
	return nil, status.Error(codes.Unimplemented, "this provider has no handshake")
}

func (s withoutHandshake) Parameterize(ctx context.Context, request *rpc.ParameterizeRequest) (*rpc.ParameterizeResponse, error) {
	fmt.Fprintf(os.Stderr, "process %d prints\n", os.Getpid())
	if err := errors.Join(s.enter(ctx, "Parameterize", "", ""), s.host.Log(ctx, diag.Info, "", fmt.Sprintf("process %d logs", os.Getpid()))); err != nil {
		return nil, err
	}
	return s.server.Parameterize(ctx, request)
}

func (s withoutHandshake) Configure(ctx context.Context, request *rpc.ConfigureRequest) (*rpc.ConfigureResponse, error) {
	if err := s.enter(ctx, "Configure", request.GetUrn(), ""); err != nil {
		return nil, err
	}
	return s.server.Configure(ctx, request)
}
