package liveops

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/diffs"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/markers"
)

// This file changes the markers of a live object through its provider, and nothing else of it.

// liveObject is an object as its provider has just read it.
type liveObject struct {
	provider  *provider.Instance
	urn       resource.URN
	placement markers.Placement
	// timeout is the resource's own for an update, in seconds, or zero.
	timeout float64
	// complaint is the provider's error for a partial update. Kubernetes reports a denied one so.
	complaint string
	*rpc.ReadResponse
}

func (o *liveObject) markers() markers.Tags { return provider.Observe(o.urn, o.ReadResponse).Markers }

var errWouldReplace = errors.New("a change of its markers would replace it")

// wouldChangeError lists the properties that an update would change, though it asked for none.
type wouldChangeError []string

func (e wouldChangeError) Error() string {
	return "its provider would change more than its markers: " + cmp.Or(strings.Join(e, ", "), "it does not say what")
}

// retagging returns the update that makes tags the object's only markers. It changes nothing.
func (o *liveObject) retagging(ctx context.Context, tags markers.Tags) (*rpc.UpdateRequest, error) {
	if o.placement.CreateOnly {
		return nil, errWouldReplace
	}
	o, err := o.widened(ctx)
	if err != nil {
		return nil, err
	}
	olds, err := o.inputsAsItIs(ctx)
	if err != nil {
		return nil, err
	}
	news := proto.CloneOf(olds.inputs)
	if !o.placement.Write(news, tags) {
		return nil, errors.New("its tags do not have the shape that the provider's schema gives")
	}
	if olds.checks {
		if news, err = o.check(ctx, olds.inputs, news); err != nil {
			return nil, err
		}
	}
	diff, err := o.diff(ctx, olds.inputs, news)
	if err != nil {
		return nil, err
	}
	if diffs.Replaces(diff) {
		return nil, errWouldReplace
	}
	return &rpc.UpdateRequest{
		Id: o.Id, Urn: string(o.urn), Name: o.urn.Name(), Type: string(o.urn.Type()), Timeout: o.timeout,
		Olds: o.provider.Sendable(o.Properties), OldInputs: o.provider.Sendable(olds.inputs), News: o.provider.Sendable(news),
	}, nil
}

// widened is the object with inputs that also have what an update would take off it, though no diff shows that.
func (o *liveObject) widened(ctx context.Context) (*liveObject, error) {
	if o.Inputs == nil {
		return nil, errors.New("its provider does not read an object's inputs")
	}
	inputs := proto.CloneOf(o.Inputs)
	if markers.FamilyOf(o.urn.Type()).KeepLive(inputs, o.Properties); proto.Equal(inputs, o.Inputs) {
		return o, nil
	}
	props.KeepSecrets(inputs, o.Properties)
	// Such a provider keeps the inputs among the outputs, and compares with those.
	wide := *o
	return &wide, wide.readAgain(ctx, o.Properties, inputs)
}

func (o *liveObject) readAgain(ctx context.Context, outputs, inputs *structpb.Struct) error {
	live, err := provider.Read(ctx, o.provider.Client, o.urn, o.Id, o.provider.Sendable(outputs), o.provider.Sendable(inputs))
	if err != nil {
		return fmt.Errorf("read it again: %s", provider.Message(err))
	}
	if provider.Observe(o.urn, live).Gone {
		return errors.New("it was deleted meanwhile")
	}
	props.KeepSecrets(live.Inputs, inputs)
	props.KeepSecrets(live.Properties, o.Properties)
	o.ReadResponse = live
	return nil
}

// restingInputs ask for an object just as it is. checks is set if they still do after the provider's Check.
type restingInputs struct {
	inputs *structpb.Struct
	checks bool
}

// inputsAsItIs starts from the inputs that Read gave. Those leave out what the program never set, such as a
// tag of another system's, so each property in which the provider finds a difference is taken from the outputs.
func (o *liveObject) inputsAsItIs(ctx context.Context) (restingInputs, error) {
	inputs := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	proto.Merge(inputs, o.Inputs)
	var differing []string
	for range 2 {
		for _, name := range differing {
			if live := o.Properties.Fields[name]; live != nil {
				inputs.Fields[name] = proto.CloneOf(live)
			} else {
				delete(inputs.Fields, name)
			}
		}
		// Check fills in what a provider derives from the tags. But it may reject what is live, or add a default.
		candidates := []*structpb.Struct{inputs}
		if filled, err := o.check(ctx, inputs, inputs); err == nil {
			candidates = []*structpb.Struct{filled, inputs}
		}
		for _, news := range candidates {
			diff, err := o.diff(ctx, inputs, news)
			if err != nil {
				return restingInputs{}, err
			}
			if diff.Changes == rpc.DiffResponse_DIFF_NONE && !diffs.Replaces(diff) {
				return restingInputs{inputs: inputs, checks: news != inputs}, nil
			}
			differing = diffs.ChangedProperties(diff)
		}
	}
	return restingInputs{}, wouldChangeError(differing)
}

func (o *liveObject) check(ctx context.Context, olds, news *structpb.Struct) (*structpb.Struct, error) {
	seed := sha256.Sum256([]byte(o.urn))
	response, err := o.provider.Plugin.Client().Check(ctx, &rpc.CheckRequest{
		Urn: string(o.urn), Name: o.urn.Name(), Type: string(o.urn.Type()), RandomSeed: seed[:],
		Olds: o.provider.Sendable(olds), News: o.provider.Sendable(news),
	})
	if err != nil {
		return nil, errors.New(provider.Message(err))
	}
	// A failure's reason may quote a secret.
	if len(response.Failures) > 0 || response.Inputs == nil {
		return nil, errors.New("its provider rejects the inputs that it has read, with those markers")
	}
	props.KeepSecrets(response.Inputs, news)
	return response.Inputs, nil
}

func (o *liveObject) diff(ctx context.Context, olds, news *structpb.Struct) (*rpc.DiffResponse, error) {
	response, err := o.provider.Plugin.Client().Diff(ctx, &rpc.DiffRequest{
		Id: o.Id, Urn: string(o.urn), Name: o.urn.Name(), Type: string(o.urn.Type()),
		Olds: o.provider.Sendable(o.Properties), OldInputs: o.provider.Sendable(olds), News: o.provider.Sendable(news),
	})
	if err != nil {
		return nil, errors.New(provider.Message(err))
	}
	if response.Changes == rpc.DiffResponse_DIFF_UNKNOWN {
		err = diffs.FillFromInputs(response, olds, news)
	}
	return response, err
}

// retag makes tags the object's only markers, and reads it back. mayCall comes before each change.
func (o *liveObject) retag(ctx context.Context, tags markers.Tags, mayCall func(context.Context) error) error {
	if err := o.writeMarkers(ctx, tags, mayCall); err != nil {
		return err
	}
	// Some providers remove only the labels that they have written. An empty marker is none, and makes the label theirs.
	blanked := markers.Tags{}
	for key := range o.markers() {
		if tags[key] == "" {
			blanked[key] = ""
		}
	}
	if len(blanked) > 0 {
		maps.Copy(blanked, tags)
		if err := o.writeMarkers(ctx, blanked, mayCall); err != nil {
			return err
		}
		if err := o.writeMarkers(ctx, tags, mayCall); err != nil {
			return err
		}
	}
	if !maps.Equal(o.markers(), tags) {
		if o.complaint != "" {
			return errors.New(o.complaint)
		}
		return fmt.Errorf("the cloud accepted the change, and the object's markers are now: %s", advice.DescribeMarkers(o.markers()))
	}
	return nil
}

func (o *liveObject) writeMarkers(ctx context.Context, tags markers.Tags, mayCall func(context.Context) error) error {
	request, err := o.retagging(ctx, tags)
	if err != nil {
		return err
	}
	if err := mayCall(ctx); err != nil {
		return err
	}
	response, err := o.provider.Plugin.Client().Update(ctx, request)
	outputs := response.GetProperties()
	// An object that was not ready before is no more so with markers.
	unready, partial := provider.PartialState(nil, err)
	if partial {
		outputs = unready.Properties
	} else if err != nil {
		return errors.New(provider.Message(err))
	}
	inputs := proto.CloneOf(o.Inputs)
	o.placement.Write(inputs, tags)
	if err := o.readAgain(ctx, outputs, inputs); err != nil {
		return err
	}
	if partial {
		o.complaint = provider.Message(err)
	}
	return nil
}
