package proxy_test

import (
	"context"
	"io"
	"strings"
	"testing"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/proxy"
)

const large = 64 << 20

func serve(t *testing.T, server *grpc.Server) *grpc.ClientConn {
	conn, stop := serveInMemory(server)
	t.Cleanup(stop)
	return conn
}

// through puts the proxy before a provider that answers every method with handle.
func through(t *testing.T, options proxy.Options, handle func(grpc.ServerStream) error) *grpc.ClientConn {
	provider := serve(t, grpc.NewServer(grpc.MaxRecvMsgSize(large),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error { return handle(stream) })))
	return serve(t, proxy.NewServer(provider, options))
}

// echo sends each message back, with the caller's metadata, and fails one that has the ID "fail".
func echo(stream grpc.ServerStream) error {
	incoming, _ := metadata.FromIncomingContext(stream.Context())
	_ = stream.SetHeader(metadata.MD{"header": incoming["sent"]})
	stream.SetTrailer(metadata.MD{"trailer": incoming["sent"]})
	for {
		var message rpc.ReadRequest
		if err := stream.RecvMsg(&message); err != nil {
			return nil //nolint:nilerr // the caller has finished
		}
		if message.Id == "fail" {
			failure, _ := status.New(codes.Aborted, "half made").WithDetails(&rpc.ErrorResourceInitFailed{Id: "made"})
			return failure.Err()
		}
		if err := stream.SendMsg(&message); err != nil {
			return err
		}
	}
}

var suffixing = proxy.On("/test/Hooked", func(
	ctx context.Context, request *rpc.ReadRequest, next proxy.Next[rpc.ReadRequest, rpc.ReadRequest],
) (*rpc.ReadRequest, error) {
	request.Name += " hooked"
	return next(ctx, request)
})

func TestCallsComeThroughWhole(t *testing.T) {
	conn := through(t, proxy.Options{Hooks: []proxy.Hook{suffixing}}, echo)
	unknownField := protowire.AppendString(protowire.AppendTag(nil, 999, protowire.BytesType), "from a later Pulumi")
	for method, name := range map[string]string{"/test/Invented": "a", "/test/Hooked": "a hooked"} {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "sent", "trace")
		request, response := &rpc.ReadRequest{Name: "a", Id: strings.Repeat("x", 10<<20)}, &rpc.ReadRequest{}
		request.ProtoReflect().SetUnknown(unknownField)
		var header, trailer metadata.MD
		require.NoError(t, conn.Invoke(ctx, method, request, response, grpc.Header(&header), grpc.Trailer(&trailer), grpc.MaxCallRecvMsgSize(large)))
		require.Equal(t, name, response.Name)
		require.Len(t, response.Id, 10<<20)
		require.EqualValues(t, unknownField, response.ProtoReflect().GetUnknown())
		require.Equal(t, [][]string{{"trace"}, {"trace"}}, [][]string{header["header"], trailer["trailer"]})

		failure := status.Convert(conn.Invoke(ctx, method, &rpc.ReadRequest{Id: "fail"}, response))
		require.Equal(t, codes.Aborted, failure.Code())
		require.Equal(t, "made", failure.Details()[0].(*rpc.ErrorResourceInitFailed).Id)
	}
}

func TestStreams(t *testing.T) {
	stream, err := through(t, proxy.Options{}, echo).NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/test/Stream")
	require.NoError(t, err)
	var response rpc.ReadRequest
	for _, id := range []string{"1", "2", "3"} {
		require.NoError(t, stream.SendMsg(&rpc.ReadRequest{Id: id}))
		require.NoError(t, stream.RecvMsg(&response))
		require.Equal(t, id, response.Id)
	}
	require.NoError(t, stream.CloseSend())
	require.ErrorIs(t, stream.RecvMsg(&response), io.EOF)
}

func TestCancellationReachesTheProvider(t *testing.T) {
	for _, method := range []string{"/test/Invented", "/test/Hooked"} {
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan error)
		conn := through(t, proxy.Options{Hooks: []proxy.Hook{suffixing}}, func(stream grpc.ServerStream) error {
			cancel()
			<-stream.Context().Done()
			ended <- stream.Context().Err()
			return nil
		})
		require.Equal(t, codes.Canceled, status.Code(conn.Invoke(ctx, method, &rpc.ReadRequest{}, &rpc.ReadRequest{})))
		require.ErrorIs(t, <-ended, context.Canceled)
	}
}

func TestAdmitKeepsACallFromTheProvider(t *testing.T) {
	conn := through(t, proxy.Options{Admit: func(method string) error { return status.Error(codes.PermissionDenied, method) }},
		func(grpc.ServerStream) error {
			t.Error("the provider was called")
			return nil
		})
	require.Equal(t, "/test/Any", status.Convert(conn.Invoke(t.Context(), "/test/Any", &rpc.ReadRequest{}, &rpc.ReadRequest{})).Message())
}

func TestMessagesPastTheLimits(t *testing.T) {
	conn := through(t, proxy.Options{Hooks: []proxy.Hook{suffixing}, MaxMessage: 1 << 20}, echo)
	for _, method := range []string{"/test/Invented", "/test/Hooked"} {
		for _, compressor := range []string{"", gzip.Name} {
			send := func(size int) codes.Code {
				return status.Code(conn.Invoke(t.Context(), method, &rpc.ReadRequest{Id: strings.Repeat("x", size)}, &rpc.ReadRequest{}, grpc.UseCompressor(compressor)))
			}
			require.Equal(t, codes.ResourceExhausted, send(1<<20), "%s %s", method, compressor)
			require.Equal(t, codes.OK, send(1<<19), "%s %s", method, compressor)
		}
	}
	deep := &structpb.Struct{}
	for range 5000 {
		deep = &structpb.Struct{Fields: map[string]*structpb.Value{"a": structpb.NewStructValue(deep)}}
	}
	require.ErrorContains(t, conn.Invoke(t.Context(), "/test/Hooked", &rpc.ReadRequest{Inputs: deep}, &rpc.ReadRequest{}), "recursion depth")
}

func TestAPanicFailsOnlyItsCall(t *testing.T) {
	panicking := proxy.On("/test/Hooked", func(context.Context, *rpc.ReadRequest, proxy.Next[rpc.ReadRequest, rpc.ReadRequest]) (*rpc.ReadRequest, error) {
		panic("out of range")
	})
	conn := through(t, proxy.Options{Hooks: []proxy.Hook{panicking}}, echo)
	require.ErrorContains(t, conn.Invoke(t.Context(), "/test/Hooked", &rpc.ReadRequest{}, &rpc.ReadRequest{}), "out of range")
	require.NoError(t, conn.Invoke(t.Context(), "/test/Invented", &rpc.ReadRequest{}, &rpc.ReadRequest{}))
}
