package session_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/proxy"
	"github.com/plunge-iac/plunge/records"
)

// exchange is one recorded call to a real provider.
type exchange struct {
	method            string
	request, response proto.Message
}

func readRecording(t *testing.T, path string) (exchanges []exchange) {
	body, err := os.ReadFile(path)
	require.NoError(t, err)
	for line := range bytes.Lines(body) {
		var entry struct {
			Method            string
			Request, Response json.RawMessage
		}
		require.NoError(t, json.Unmarshal(line, &entry))
		name, isProviders := strings.CutPrefix(entry.Method, "/pulumirpc.ResourceProvider/")
		if !isProviders {
			continue
		}
		method := rpc.File_pulumi_provider_proto.Services().ByName("ResourceProvider").Methods().ByName(protoreflect.Name(name))
		decode := func(descriptor protoreflect.MessageDescriptor, text json.RawMessage) proto.Message {
			kind, err := protoregistry.GlobalTypes.FindMessageByName(descriptor.FullName())
			require.NoError(t, err)
			message := kind.New().Interface()
			if len(text) > 0 {
				require.NoError(t, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(text, message))
			}
			return message
		}
		exchanges = append(exchanges, exchange{entry.Method, decode(method.Input(), entry.Request), decode(method.Output(), entry.Response)})
	}
	return exchanges
}

// recordedPlugin stands for the recording's providers. No recording has a mapping, so it has one made from
// the outputs of the creates: a type takes markers if those have tags or labels.
type recordedPlugin struct {
	plugin
	pkg       string
	exchanges []exchange
}

func (p recordedPlugin) Path() string { return p.pkg }

func (p recordedPlugin) Client() rpc.ResourceProviderClient { return p }

func (p recordedPlugin) Catalog(_ context.Context, key protocol.CatalogKey) (*markers.Catalog, error) {
	usual, types := markers.FamilyOf(tokens.Type(key.Package)).Usual, map[string]markers.Type{}
	for _, e := range p.exchanges {
		if create, ok := e.request.(*rpc.CreateRequest); ok && !create.Preview {
			token, outputs := string(resource.URN(create.Urn).Type()), e.response.(*rpc.CreateResponse).Properties.GetFields()
			tags, has := outputs[usual.Property]
			if types[token] = (markers.Type{WhyNot: "no tags"}); key.Package == "aws-native" || has && tags.GetListValue() == nil {
				types[token] = markers.Type{Placement: usual}
			}
		}
	}
	encoded, _ := json.Marshal(types)
	catalog := &markers.Catalog{}
	return catalog, json.Unmarshal(encoded, catalog)
}

func (recordedPlugin) Read(context.Context, *rpc.ReadRequest, ...grpc.CallOption) (*rpc.ReadResponse, error) {
	return &rpc.ReadResponse{}, nil
}

func serve(t *testing.T, server *grpc.Server) *grpc.ClientConn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = conn.Close()
		server.Stop()
	})
	return conn
}

// withoutMarkers undoes what the proxy may do to inputs, given those that were recorded.
func withoutMarkers(got, recorded *structpb.Struct, path string) {
	markers.Rewrite(got, nil)
	parent, _, _ := strings.Cut(path, ".")
	for _, added := range []string{path, parent} {
		if props.IsEmpty(props.At(got, added)) && !props.IsEmpty(props.At(recorded, added)) {
			props.Remove(got, added)
		}
	}
}

// Each provider sees what it was sent when it was recorded, but for the markers, and its answer comes back as it was.
func TestRecordedTrafficPassesThroughTheProxy(t *testing.T) {
	recordings, _ := filepath.Glob(filepath.Join(rig.Data(t, "PLUNGE_PUBLIC_DATA"), "grpc/*.json"))
	require.NotEmpty(t, recordings)
	calls, marked := 0, map[string]int{}
	for _, path := range recordings {
		exchanges := readRecording(t, path)
		var now exchange
		var arrived proto.Message
		provider := serve(t, grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
			arrived = now.request.ProtoReflect().New().Interface()
			if err := stream.RecvMsg(arrived); err != nil {
				return err
			}
			return stream.SendMsg(now.response)
		})))
		session := newSession(newStack(t), protocol.Settings{NoListers: true})
		request := apitype.BeginUpdateRequest{UpdateKind: apitype.UpdateUpdate}
		request.JournalVersion = journal.Version
		update, _, err := session.Runs.Begin(t.Context(), stack, request)
		require.NoError(t, err)
		// No recording has a journal, and the proxy passes on a create only for a run that holds a claim.
		require.NoError(t, update.Journal(t.Context(), []*journal.Entry{{
			JournalEntry: apitype.JournalEntry{Version: 1, Kind: apitype.JournalEntryKindBegin, SequenceID: 1},
			Operation: &records.Operation{Type: apitype.OperationTypeCreating, Resource: &records.State{
				ResourceV3: apitype.ResourceV3{URN: "urn:pulumi:dev::shop::any:a:B::c", Type: "any:a:B", Custom: true},
			}},
		}}))
		defer session.Close(t.Context())
		engines := map[string]*grpc.ClientConn{}

		for _, now = range exchanges {
			var urn resource.URN
			if withURN, ok := now.request.(interface{ GetUrn() string }); ok {
				urn = resource.URN(withURN.GetUrn())
			}
			var pkg string
			if urn.IsValid() {
				pkg = string(urn.Type().Package())
			}
			if engines[pkg] == nil {
				p := session.Interceptor.NewProvider(recordedPlugin{pkg: pkg, exchanges: exchanges})
				engines[pkg] = serve(t, proxy.NewServer(provider, proxy.Options{Hooks: []proxy.Hook{
					proxy.On(rpc.ResourceProvider_Configure_FullMethodName, p.Configure), proxy.On(rpc.ResourceProvider_Check_FullMethodName, p.Check),
					proxy.On(rpc.ResourceProvider_Diff_FullMethodName, p.Diff), proxy.On(rpc.ResourceProvider_Create_FullMethodName, p.Create),
					proxy.On(rpc.ResourceProvider_Delete_FullMethodName, p.Delete),
				}}))
			}
			calls++
			arrived = nil
			answer := now.response.ProtoReflect().New().Interface()
			err := engines[pkg].Invoke(t.Context(), now.method, now.request, answer)
			if _, isDelete := now.request.(*rpc.DeleteRequest); isDelete {
				require.Equal(t, codes.PermissionDenied, status.Code(err), "no journal has announced it")
				require.Nil(t, arrived)
				continue
			}
			require.NoError(t, err, "%s %s", path, urn)
			require.True(t, proto.Equal(now.response, answer), "%s %s %s", path, now.method, urn)

			var got, recorded *structpb.Struct
			switch request := arrived.(type) {
			case *rpc.CheckRequest:
				got, recorded = request.News, now.request.(*rpc.CheckRequest).News
			case *rpc.DiffRequest:
				got, recorded = request.News, now.request.(*rpc.DiffRequest).News
			case *rpc.CreateRequest:
				got, recorded = request.Properties, now.request.(*rpc.CreateRequest).Properties
			}
			if got != nil && markers.InFamily(urn.Type()) {
				if placement, tags := markers.FamilyOf(urn.Type()).Find(got); len(tags) > 0 {
					require.True(t, tags.NamesResource(urn))
					marked[pkg]++
					withoutMarkers(got, recorded, placement.Property)
				}
			}
			require.JSONEq(t, protojson.Format(now.request), protojson.Format(arrived), "%s %s %s", path, now.method, urn)
		}
	}
	t.Logf("%d calls in %d recordings; with markers: %v", calls, len(recordings), marked)
	for _, pkg := range []string{"aws", "aws-native", "azure", "gcp", "kubernetes"} {
		require.NotZero(t, marked[pkg], pkg)
	}
}
