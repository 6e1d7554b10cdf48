package plugin

import (
	"context"
	"os"
	"time"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// instant has no cloud, so that a benchmark times all but the provider. An object is what its state says.
type instant struct{ *server }

var readTime, _ = time.ParseDuration(os.Getenv(simcloud.ReadTimeVariable))

func (instant) Create(_ context.Context, request *rpc.CreateRequest) (*rpc.CreateResponse, error) {
	return &rpc.CreateResponse{Id: text(request.Properties, "name"), Properties: request.Properties}, nil
}

func (instant) Update(_ context.Context, request *rpc.UpdateRequest) (*rpc.UpdateResponse, error) {
	return &rpc.UpdateResponse{Properties: request.News}, nil
}

func (instant) Read(_ context.Context, request *rpc.ReadRequest) (*rpc.ReadResponse, error) {
	if len(request.Properties.GetFields()) == 0 {
		return &rpc.ReadResponse{}, nil
	}
	time.Sleep(readTime)
	return &rpc.ReadResponse{Id: request.Id, Properties: request.Properties, Inputs: request.Inputs}, nil
}

func (instant) Delete(context.Context, *rpc.DeleteRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}
