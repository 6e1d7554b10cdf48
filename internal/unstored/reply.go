package unstored

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// This file turns a provider's reply into the state that the engine would have recorded.

// reply is a provider's answer that it has created, updated or deleted an object. Its secrets are in the clear.
type reply struct {
	urn     resource.URN
	id      resource.ID
	deleted bool
	at      time.Time
	// inputs are those that the provider was given.
	inputs, outputs *structpb.Struct
	// initErrors say why an object that exists did not come up.
	initErrors          []string
	refreshBeforeUpdate bool
}

// changesObject reports whether a request to a provider is a real create, update or delete, and not a preview of one.
func changesObject(request any) bool {
	switch request := request.(type) {
	case *rpc.CreateRequest:
		return !request.Preview
	case *rpc.UpdateRequest:
		return !request.Preview
	case *rpc.DeleteRequest:
		return true
	}
	return false
}

// replyTo returns nil unless a call is known to have taken effect.
func replyTo(request, response any, err error) *reply {
	r := &reply{at: time.Now().UTC()}
	switch request := request.(type) {
	case *rpc.CreateRequest:
		created, _ := response.(*rpc.CreateResponse)
		r.urn, r.id, r.inputs = resource.URN(request.Urn), resource.ID(created.GetId()), request.Properties
		r.outputs, r.refreshBeforeUpdate = created.GetProperties(), created.GetRefreshBeforeUpdate()
	case *rpc.UpdateRequest:
		updated, _ := response.(*rpc.UpdateResponse)
		r.urn, r.id, r.inputs = resource.URN(request.Urn), resource.ID(request.Id), request.News
		r.outputs, r.refreshBeforeUpdate = updated.GetProperties(), updated.GetRefreshBeforeUpdate()
	case *rpc.DeleteRequest:
		r.urn, r.id, r.deleted = resource.URN(request.Urn), resource.ID(request.Id), true
	}
	tookEffect := err == nil
	for _, detail := range status.Convert(err).Details() {
		if partial, ok := detail.(*rpc.ErrorResourceInitFailed); ok && !r.deleted {
			tookEffect, r.id = true, cmp.Or(resource.ID(partial.Id), r.id)
			r.outputs, r.initErrors, r.refreshBeforeUpdate = partial.Properties, partial.Reasons, partial.RefreshBeforeUpdate
		}
	}
	if !tookEffect || r.id == "" {
		return nil
	}
	// The request and the response are changed after the call has returned, so the reply needs its own copies.
	r.inputs, r.outputs = proto.CloneOf(r.inputs), proto.CloneOf(r.outputs)
	return r
}

// step returns the result as the host recovers it, with its secrets encrypted.
func (r Result) step(ctx context.Context, crypter config.Crypter) (step protocol.FinishedStep, err error) {
	begun := r.begun.Resource
	// The engine gives a step's state the times of the old one, until the step has succeeded.
	step = protocol.FinishedStep{Type: r.begun.Type, OldCreated: begun.Created, OldModified: begun.Modified}
	state := *cmp.Or(r.state, begun)
	step.State = &state
	if r.reply == nil || r.reply.deleted {
		return step, nil
	}
	if step.Type == apitype.OperationTypeCreating {
		state.Inputs = withStringsAsSent(state.Inputs, r.reply.inputs)
	}
	if r.state != nil {
		return step, nil
	}
	if state.Modified = &r.reply.at; step.Type == apitype.OperationTypeCreating {
		state.Created = &r.reply.at
	}
	state.ID, state.InitErrors, state.RefreshBeforeUpdate = r.reply.id, r.reply.initErrors, r.reply.refreshBeforeUpdate
	state.Outputs, err = storedOutputs(ctx, begun, r.reply.outputs, crypter)
	return step, err
}

// withStringsAsSent replaces each string among a state's inputs, outside secrets and arrays, with the one that the
// provider was given. The two differ if the name that the engine chose for an object was taken, and the host sent the
// provider another without the engine's knowledge.
func withStringsAsSent(stored map[string]any, sent *structpb.Struct) map[string]any {
	inputs := maps.Clone(stored)
	for name, value := range inputs {
		switch value := value.(type) {
		case string:
			if text := sent.GetFields()[name].GetStringValue(); text != "" {
				inputs[name] = text
			}
		case map[string]any:
			if value[sig.Key] == nil {
				inputs[name] = withStringsAsSent(value, sent.GetFields()[name].GetStructValue())
			}
		}
	}
	return inputs
}

// storedOutputs encrypts the outputs that the provider or the program has called secret, those that stand for
// a secret input, and any other that has a secret input's text in it.
func storedOutputs(ctx context.Context, begun *records.State, returned *structpb.Struct, crypter config.Crypter) (map[string]any, error) {
	options := plugin.MarshalOptions{KeepSecrets: true, KeepResources: true, KeepByteString: true}
	inputs, err := stack.DeserializeProperties(begun.Inputs, crypter)
	if err != nil {
		return nil, err
	}
	given, err := plugin.MarshalProperties(inputs, options)
	if err != nil {
		return nil, err
	}
	returned = proto.CloneOf(returned)
	props.KeepSecrets(returned, given)
	outputs, err := plugin.UnmarshalProperties(returned, options)
	if err != nil {
		return nil, err
	}
	secrets, err := secrecy.Of(begun, decrypter(ctx, crypter))
	if err != nil {
		return nil, err
	}
	holdsSecret := secrets.Finder()
	for name, output := range outputs {
		if !output.IsSecret() && (slices.Contains(begun.AdditionalSecretOutputs, name) || revealsSecret(output, holdsSecret)) {
			outputs[name] = resource.MakeSecret(output)
		}
	}
	return stack.SerializeProperties(ctx, outputs, crypter, false)
}

// revealsSecret reports whether a secret's text is in a part of a value that is not secret itself.
func revealsSecret(value resource.PropertyValue, holdsSecret func(string) bool) bool {
	var parts []resource.PropertyValue
	switch {
	case value.IsString():
		return holdsSecret(value.StringValue())
	case value.IsArray():
		parts = value.ArrayValue()
	case value.IsObject():
		parts = slices.Collect(maps.Values(value.ObjectValue()))
	}
	return slices.ContainsFunc(parts, func(part resource.PropertyValue) bool { return revealsSecret(part, holdsSecret) })
}

func decrypter(ctx context.Context, crypter config.Crypter) records.Decrypt {
	return func(ciphertext string) (string, error) { return crypter.DecryptValue(ctx, ciphertext) }
}
