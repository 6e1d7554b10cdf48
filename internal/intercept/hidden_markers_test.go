package intercept_test

import (
	"context"
	"testing"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/intercept"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/markers"
)

// A VPC's properties as its provider has them, and as the engine does.
var (
	revealed = marked(vpc, obj{"tags": obj{"team": "web"}}, markersOf(vpc))
	hidden   = obj{"tags": obj{"team": "web"}, markers.HiddenKey: marked(vpc, nil, markersOf(vpc))}
)

// callHidden makes a call through WithHiddenMarkers, to a hook that gives that answer. The request is left as the hook saw it.
func callHidden[Request, Response any, PRequest interface {
	*Request
	GetUrn() string
}](r *run, request PRequest, response *Response, failure error) (*Response, error) {
	hook := func(*intercept.Provider, context.Context, *Request, provider.Call[Request, Response]) (*Response, error) {
		return response, failure
	}
	return intercept.WithHiddenMarkers[Request, Response, PRequest](hook)(r.hooks, r.t.Context(), request, nil)
}

func TestAHookHasTheMarkersAmongTheTagsAndTheEngineDoesNot(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		var fromEngine, fromHook []*structpb.Struct
		in := func() *structpb.Struct {
			fromEngine = append(fromEngine, structOf(hidden))
			return fromEngine[len(fromEngine)-1]
		}
		out := func() *structpb.Struct {
			fromHook = append(fromHook, structOf(revealed))
			return fromHook[len(fromHook)-1]
		}
		urn := string(vpc)
		// An error would leave a response nil, and its properties empty.
		checked, _ := callHidden(r, &rpc.CheckRequest{Urn: urn, Olds: in()}, &rpc.CheckResponse{Inputs: out()}, nil)
		created, _ := callHidden(r, &rpc.CreateRequest{Urn: urn, Properties: in()}, &rpc.CreateResponse{Properties: out()}, nil)
		read, _ := callHidden(r, &rpc.ReadRequest{Urn: urn, Properties: in(), Inputs: in()}, &rpc.ReadResponse{Properties: out(), Inputs: out()}, nil)
		updated, _ := callHidden(r, &rpc.UpdateRequest{Urn: urn, Olds: in(), OldInputs: in(), News: in()}, &rpc.UpdateResponse{Properties: out()}, nil)
		_, _ = callHidden(r, &rpc.DiffRequest{Urn: urn, Olds: in(), OldInputs: in(), News: in()}, &rpc.DiffResponse{}, nil)
		_, _ = callHidden(r, &rpc.DeleteRequest{Urn: urn, Properties: in(), OldInputs: in()}, &emptypb.Empty{}, nil)
		_, err := callHidden(r, &rpc.CreateRequest{Urn: urn}, (*rpc.CreateResponse)(nil), notReady(newID, revealed))
		partial := partialStateIn(t, err)

		for i, properties := range fromEngine {
			require.Equal(t, revealed, properties.AsMap(), "in the requests, at %d", i)
		}
		for i, properties := range fromHook {
			require.Equal(t, revealed, properties.AsMap(), "a hook may keep its response, at %d", i)
		}
		for i, properties := range []*structpb.Struct{
			checked.GetInputs(), created.GetProperties(), read.GetProperties(), read.GetInputs(), updated.GetProperties(), partial.Properties, partial.Inputs,
		} {
			require.Equal(t, hidden, properties.AsMap(), "in the responses, at %d", i)
		}
	})
}

func TestHiddenMarkersAmongAProgramsInputsAreDropped(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		request := &rpc.CheckRequest{Urn: string(vpc), News: structOf(hidden)}
		_, err := callHidden(r, request, &rpc.CheckResponse{}, nil)
		require.NoError(t, err)
		require.Equal(t, obj{"tags": obj{"team": "web"}}, request.News.AsMap())
	})
}

func TestAProgramSeesEmptyTagsOnlyIfItGaveThem(t *testing.T) {
	for name, test := range map[string]struct {
		recordSaysEmpty bool
		checked         obj
		want            any
	}{
		"it gives none":                 {checked: obj{}},
		"it gives empty ones":           {checked: obj{"tags": obj{}}, want: obj{}},
		"it gave empty ones":            {recordSaysEmpty: true, want: obj{}},
		"it gave empty ones, until now": {recordSaysEmpty: true, checked: obj{}},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			old := r.add(vpc, nil, r.own(vpc))
			r.Start.Records[vpc].Ownership.EmptyTags = test.recordSaysEmpty
			if test.checked != nil {
				r.check(vpc, old.Inputs, test.checked)
			}
			response, err := callHidden(r, &rpc.ReadRequest{Urn: string(vpc)}, &rpc.ReadResponse{Properties: structOf(old.Outputs)}, nil)
			require.NoError(t, err)
			require.Equal(t, test.want, response.Properties.AsMap()["tags"])
		})
	}
}

func TestAFunctionsResultHasNoMarkers(t *testing.T) {
	response, err := intercept.Invoke(t.Context(), &rpc.InvokeRequest{Tok: "aws:ec2/getVpcs:getVpcs"},
		answer[rpc.InvokeRequest](&rpc.InvokeResponse{Return: structOf(obj{"vpcs": []any{revealed}})}, nil))
	require.NoError(t, err)
	require.Equal(t, obj{"vpcs": []any{obj{"tags": obj{"team": "web"}}}}, response.Return.AsMap())
}
