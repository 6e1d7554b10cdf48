package liveops

import (
	"context"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// diffingProvider compares the new inputs with the outputs, as the bridge does, and changes nothing.
type diffingProvider struct {
	rpc.ResourceProviderClient
	// defaults are added by Check. A change of frozen replaces the object, and perpetual always differs.
	defaults          map[string]any
	frozen, perpetual string
}

func (p diffingProvider) Check(_ context.Context, request *rpc.CheckRequest, _ ...grpc.CallOption) (*rpc.CheckResponse, error) {
	news := request.News.AsMap()
	for name, value := range p.defaults {
		news[name] = value
	}
	inputs, err := structpb.NewStruct(news)
	return &rpc.CheckResponse{Inputs: inputs}, err
}

func (p diffingProvider) Diff(_ context.Context, request *rpc.DiffRequest, _ ...grpc.CallOption) (*rpc.DiffResponse, error) {
	response := &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}
	olds, news := resource.NewPropertyMapFromMap(request.Olds.AsMap()), resource.NewPropertyMapFromMap(request.News.AsMap())
	for _, name := range []string{"size", "tags", "tier"} {
		if key := resource.PropertyKey(name); name == p.perpetual || !olds[key].DeepEquals(news[key]) {
			response.Changes, response.Diffs = rpc.DiffResponse_DIFF_SOME, append(response.Diffs, name)
			if name == p.frozen {
				response.Replaces = append(response.Replaces, name)
			}
		}
	}
	return response, nil
}

func TestARetaggingChangesOnlyTheMarkers(t *testing.T) {
	type values = map[string]any
	wanted := markers.Tags{markers.StackKey: "shop/dev", markers.URNKey: "q"}
	marked := values{markers.StackKey: "shop/dev", markers.URNKey: "q"}
	for name, c := range map[string]struct {
		provider              diffingProvider
		inputs, outputs, news values
		err                   error
	}{
		"no inputs": {news: values{"tags": marked}},
		"drift that the inputs lack": {
			outputs: values{"size": 2.0, "tags": values{"cost": "42"}},
			news:    values{"size": 2.0, "tags": values{"cost": "42", markers.StackKey: "shop/dev", markers.URNKey: "q"}},
		},
		"a default that is not live":  {provider: diffingProvider{defaults: values{"tier": "new"}}, news: values{"tags": marked}},
		"what Check derives":          {provider: diffingProvider{defaults: values{"derived": true}}, news: values{"tags": marked, "derived": true}},
		"a diff that never goes away": {provider: diffingProvider{perpetual: "size"}, err: wouldChangeError{"size"}},
		"tags that replace":           {provider: diffingProvider{frozen: "tags"}, err: errWouldReplace},
	} {
		t.Run(name, func(t *testing.T) {
			inputs, err := structpb.NewStruct(c.inputs)
			require.NoError(t, err)
			outputs, err := structpb.NewStruct(c.outputs)
			require.NoError(t, err)
			object := &liveObject{
				provider: &provider.Instance{Plugin: runningPlugin{client: c.provider}}, urn: "urn:pulumi:dev::shop::aws:sqs/queue:Queue::q",
				placement: markers.AWSTags, ReadResponse: &rpc.ReadResponse{Id: "q", Inputs: inputs, Properties: outputs},
			}
			request, err := object.retagging(t.Context(), wanted)
			if require.Equal(t, c.err, err); err == nil {
				require.Equal(t, c.news, request.News.AsMap())
			}
		})
	}
}

func TestWhoseMarkersMayBeFreed(t *testing.T) {
	const digest = "4b15e6333f1fce1b"
	for _, c := range []struct {
		marker, from string
		may          bool
	}{
		{"myproject/dev", "", true}, {digest, "", true}, {"", "", true}, {"other/dev", "other/dev", true}, {"0123", "0123", true},
		{"other/dev", "", false}, {"0123", "", false}, {"myproject/dev", "other/dev", false}, {"", "other/dev", false},
	} {
		live := markers.Tags{markers.StackKey: c.marker, markers.URNKey: "x"}
		require.Equal(t, c.may, mayFree(live, records.Stack{Project: "myproject", Name: "dev"}, c.from), "%+v", c)
	}
}

type runningPlugin struct {
	provider.Plugin
	client rpc.ResourceProviderClient
}

func (p runningPlugin) Client() rpc.ResourceProviderClient { return p.client }
