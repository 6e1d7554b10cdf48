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

// This file keeps the markers out of a program's sight, so that it can copy one resource's tags to another. The hooks and the provider
// have the markers among the tags. The engine has them in a property of their own, [markers.HiddenKey].

// Hook is the type of a method of [Provider] that answers one kind of call, such as (*Provider).Check.
type Hook[Request, Response any] = func(*Provider, context.Context, *Request, provider.Call[Request, Response]) (*Response, error)

// WithHiddenMarkers wraps the hook for a call that is about one resource. It moves the markers from [markers.HiddenKey] into the tags of
// the request, and out of the tags again in the response, or in the partial state that comes with an error.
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
			// News are the program's inputs, and Check gives them their markers. They have hidden ones only if ignoreChanges: ["*"] has
			// had the engine copy those from the old inputs.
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

// hideMarkers moves the markers out of the tags in a message. Tags that held nothing else are removed, unless the program gives the
// resource empty tags. For a resource that has not been checked in this update, its record says whether it does.
func (p *Provider) hideMarkers(urn resource.URN, message proto.Message) {
	var keepEmptyTags bool
	if u := p.running(); u != nil {
		row := u.Table.Row(urn)
		keepEmptyTags = row.Marking.EmptyTags || !row.HasMarking && u.Start.Ownership(urn).EmptyTags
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

// Invoke is the hook for a provider's functions, such as getVpc. It removes the markers from the result, and need not hide them, since a
// result never becomes a resource's state.
func Invoke(ctx context.Context, request *rpc.InvokeRequest, next provider.Call[rpc.InvokeRequest, rpc.InvokeResponse]) (*rpc.InvokeResponse, error) {
	response, err := next(ctx, request)
	if err == nil && markers.InFamily(tokens.Type(request.Tok)) {
		markers.Rewrite(response.Return, nil)
	}
	return response, err
}
