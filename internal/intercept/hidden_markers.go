package intercept

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/markers"
)

// This file keeps the markers out of the tags in what the engine hears from a provider, so that a program never sees them. The
// hooks and the provider get them among the tags, and the engine carries them in [markers.HiddenKey].

// Hook is a method of [Provider] that answers one kind of call.
type Hook[Request, Response any] = func(*Provider, context.Context, *Request, provider.Call[Request, Response]) (*Response, error)

// WithHiddenMarkers wraps the hook for a call that is about one resource.
func WithHiddenMarkers[Request, Response any, PRequest interface {
	*Request
	GetUrn() string
}](hook Hook[Request, Response]) Hook[Request, Response] {
	return func(p *Provider, ctx context.Context, request *Request, next provider.Call[Request, Response]) (*Response, error) {
		urn := resource.URN(PRequest(request).GetUrn())
		if !urn.IsValid() || !markers.InFamily(urn.Type()) {
			return hook(p, ctx, request, next)
		}
		if check, isCheck := any(request).(*rpc.CheckRequest); isCheck {
			// These are the program's inputs. With ignoreChanges: ["*"], the engine has copied the old markers into them.
			delete(check.News.GetFields(), markers.HiddenKey)
		}
		for _, properties := range propertiesIn(request) {
			markers.Reveal(properties)
		}
		response, err := hook(p, ctx, request, next)
		if err != nil {
			return nil, provider.EditPartialState(err, func(state *rpc.ErrorResourceInitFailed) { p.hideMarkers(urn, state) })
		}
		// A hook may keep the response, or answer with a part of the request, so the markers are hidden in a copy.
		copied := proto.Clone(any(response).(proto.Message))
		p.hideMarkers(urn, copied)
		return any(copied).(*Response), nil
	}
}

func (p *Provider) hideMarkers(urn resource.URN, message proto.Message) {
	var keepEmptyTags bool
	if u := p.running(); u != nil {
		row := u.Table.Row(urn)
		keepEmptyTags = row.Plan.EmptyTags || !row.HasPlan && u.Start.Ownership(urn).EmptyTags
	}
	for _, properties := range propertiesIn(message) {
		markers.FamilyOf(urn.Type()).Hide(properties, keepEmptyTags)
	}
}

// propertiesIn lists the inputs and outputs in a message. Any of them may be nil.
func propertiesIn(message any) []*structpb.Struct {
	switch m := message.(type) {
	case *rpc.CheckRequest:
		return []*structpb.Struct{m.Olds, m.News}
	case *rpc.CheckResponse:
		return []*structpb.Struct{m.Inputs}
	case *rpc.DiffRequest:
		return []*structpb.Struct{m.Olds, m.OldInputs, m.News}
	case *rpc.CreateRequest:
		return []*structpb.Struct{m.Properties}
	case *rpc.CreateResponse:
		return []*structpb.Struct{m.Properties}
	case *rpc.ReadRequest:
		return []*structpb.Struct{m.Properties, m.Inputs}
	case *rpc.ReadResponse:
		return []*structpb.Struct{m.Properties, m.Inputs}
	case *rpc.UpdateRequest:
		return []*structpb.Struct{m.Olds, m.OldInputs, m.News}
	case *rpc.UpdateResponse:
		return []*structpb.Struct{m.Properties}
	case *rpc.DeleteRequest:
		return []*structpb.Struct{m.Properties, m.OldInputs}
	case *rpc.ErrorResourceInitFailed:
		return []*structpb.Struct{m.Properties, m.Inputs}
	}
	return nil
}

// Invoke drops the markers from the result of a function such as getVpc. Nothing needs them again.
func Invoke(ctx context.Context, request *rpc.InvokeRequest, next provider.Call[rpc.InvokeRequest, rpc.InvokeResponse]) (*rpc.InvokeResponse, error) {
	response, err := next(ctx, request)
	if err == nil && markers.InFamily(tokens.Type(request.Tok)) {
		markers.Rewrite(response.Return, nil)
	}
	return response, err
}
