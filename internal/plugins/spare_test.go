package plugins

import (
	"context"
	"net"
	"testing"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plunge-iac/plunge/internal/providerstub"
)

type listeningEngine struct {
	rpc.UnimplementedEngineServer
	logged chan string
}

func (e listeningEngine) Log(_ context.Context, request *rpc.LogRequest) (*emptypb.Empty, error) {
	e.logged <- request.Message
	return &emptypb.Empty{}, nil
}

func (listeningEngine) GetRootResource(context.Context, *rpc.GetRootResourceRequest) (*rpc.GetRootResourceResponse, error) {
	return &rpc.GetRootResourceResponse{Urn: "the root"}, nil
}

// newSpare returns a spare, and the connection that its process would have to what it takes for the engine.
func newSpare(t *testing.T) (*spare, *grpc.ClientConn) {
	s := &spare{group: 7}
	s.ctx, s.dismiss = context.WithCancel(t.Context())
	address, err := s.serveAsEngine()
	require.NoError(t, err)
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return s, conn
}

func TestWhatASpareSaysReachesTheEngineThatItIsAssignedTo(t *testing.T) {
	s, conn := newSpare(t)
	client := rpc.NewEngineClient(conn)
	_, stderr := s.outputs()
	say := func(text string) {
		_, err := client.Log(t.Context(), &rpc.LogRequest{Message: text})
		require.NoError(t, err)
		_, err = stderr.Write([]byte(text))
		require.NoError(t, err)
	}
	say("before")
	health, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	require.NoError(t, err)
	require.Equal(t, grpc_health_v1.HealthCheckResponse_SERVING, health.Status)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	engine, server := listeningEngine{logged: make(chan string, 2)}, grpc.NewServer()
	rpc.RegisterEngineServer(server, engine)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	whileStubRuns, endStub := context.WithCancel(t.Context())
	stub := &runningStub{ctx: whileStubRuns, engineAddress: listener.Addr().String(), messages: make(chan providerstub.Message, 3)}
	require.NoError(t, s.assign(stub))
	require.Error(t, s.assign(stub), "a spare is used once")
	say("after")
	require.Equal(t, providerstub.Message{Group: 7}, <-stub.messages)
	for _, text := range []string{"before", "after"} {
		require.Equal(t, text, <-engine.logged)
		require.Equal(t, providerstub.Message{Stderr: []byte(text)}, <-stub.messages)
	}
	root, err := client.GetRootResource(t.Context(), &rpc.GetRootResourceRequest{})
	require.NoError(t, err)
	require.Equal(t, "the root", root.Urn)

	require.NoError(t, s.ctx.Err())
	endStub()
	<-s.ctx.Done()
}

func TestASpareThatNeedsARealEngineIsNotUsed(t *testing.T) {
	s, conn := newSpare(t)
	_, err := rpc.NewEngineClient(conn).GetRootResource(t.Context(), &rpc.GetRootResourceRequest{})
	require.Error(t, err)
	require.Error(t, s.assign(&runningStub{ctx: t.Context(), engineAddress: "127.0.0.1:1"}))
}
