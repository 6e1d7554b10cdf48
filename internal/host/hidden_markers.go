package host

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/proxy"
)

// This file keeps the markers out of the tags in what the engine hears from a provider. The hooks and the provider
// get them among the tags, and the engine carries them in [markers.HiddenKey].

// withHiddenMarkers wraps the handler of a call that is about one resource.
func withHiddenMarkers[Request, Response any, PRequest interface {
	*Request
	GetUrn() string
}](c *engineConn, handle handler[Request, Response]) handler[Request, Response] {
	return func(ctx context.Context, request *Request, next proxy.Next[Request, Response]) (*Response, error) {
		urn := resource.URN(PRequest(request).GetUrn())
		if !urn.IsValid() || !markers.InFamily(urn.Type()) {
			return handle(ctx, request, next)
		}
		if check, isCheck := any(request).(*rpc.CheckRequest); isCheck {
			// These are the program's inputs. With ignoreChanges: ["*"], the engine has copied the old markers into them.
			delete(check.News.GetFields(), markers.HiddenKey)
		}
		for _, properties := range propertiesIn(request) {
			markers.Reveal(properties)
		}
		response, err := handle(ctx, request, next)
		hide := c.current().provider.MarkerHider(urn)
		if err != nil {
			return nil, hideInError(hide, err)
		}
		// A hook may keep a reply, or answer with a part of the request.
		return hidden(hide, response), nil
	}
}

// hidden returns a copy of a message, with its markers hidden.
func hidden[Message any](hide func(*structpb.Struct), message *Message) *Message {
	copied := any(proto.Clone(any(message).(proto.Message))).(*Message)
	for _, properties := range propertiesIn(copied) {
		hide(properties)
	}
	return copied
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

// hideInError hides the markers in the state that comes with the error of an object that exists and is not ready.
func hideInError(hide func(*structpb.Struct), err error) error {
	failure := status.Convert(err).Proto()
	for _, detail := range failure.Details {
		var state rpc.ErrorResourceInitFailed
		if detail.UnmarshalTo(&state) == nil && detail.MarshalFrom(hidden(hide, &state)) == nil {
			return status.ErrorProto(failure)
		}
	}
	return err
}

// invokeFunction drops the markers from the result of a function such as getVpc. Nothing needs them again.
func invokeFunction(ctx context.Context, request *rpc.InvokeRequest, next proxy.Next[rpc.InvokeRequest, rpc.InvokeResponse]) (*rpc.InvokeResponse, error) {
	response, err := next(ctx, request)
	if err == nil && markers.InFamily(tokens.Type(request.Tok)) {
		markers.Rewrite(response.Return, nil)
	}
	return response, err
}
