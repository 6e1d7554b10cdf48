package proxy_test

import (
	"context"
	"fmt"
	"log"
	"net"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plunge-iac/plunge/proxy"
)

// Put a proxy between an engine and its provider, to keep one object from being deleted.
func Example() {
	realProvider := grpc.NewServer()
	rpc.RegisterResourceProviderServer(realProvider, printingProvider{})
	provider, stopProvider := serveInMemory(realProvider)
	defer stopProvider()

	guard := proxy.On(rpc.ResourceProvider_Delete_FullMethodName,
		func(ctx context.Context, request *rpc.DeleteRequest, next proxy.Next[rpc.DeleteRequest, emptypb.Empty]) (*emptypb.Empty, error) {
			if request.Id == "database" {
				return nil, status.Error(codes.PermissionDenied, "the database stays")
			}
			return next(ctx, request)
		})
	proxied, stopProxy := serveInMemory(proxy.NewServer(provider, proxy.Options{Hooks: []proxy.Hook{guard}}))
	defer stopProxy()

	// The engine calls the proxy as it would call the provider.
	engine := rpc.NewResourceProviderClient(proxied)
	for _, id := range []string{"cache", "database"} {
		if _, err := engine.Delete(context.Background(), &rpc.DeleteRequest{Id: id}); err != nil {
			fmt.Println("refused:", status.Convert(err).Message())
		}
	}
	// Output:
	// the provider deletes cache
	// refused: the database stays
}

type printingProvider struct {
	rpc.UnimplementedResourceProviderServer
}

func (printingProvider) Delete(_ context.Context, request *rpc.DeleteRequest) (*emptypb.Empty, error) {
	fmt.Println("the provider deletes", request.Id)
	return &emptypb.Empty{}, nil
}

// serveInMemory starts a server that has no port, and connects to it.
func serveInMemory(server *grpc.Server) (_ *grpc.ClientConn, stop func()) {
	listener := bufconn.Listen(1 << 20)
	go func() { _ = server.Serve(listener) }()
	conn, err := grpc.NewClient("passthrough:///memory", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return listener.Dial() }))
	if err != nil {
		log.Fatal(err)
	}
	return conn, func() {
		_ = conn.Close()
		server.Stop()
	}
}
