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

// This file changes a live object's markers, and nothing else of it. Providers have no call that only sets tags, so it calls
// Update with inputs that describe the object exactly as it is, apart from the markers.

// liveObject is an object as its provider has just read it.
type liveObject struct {
	provider  *provider.Instance
	urn       resource.URN
	placement markers.Placement
	// timeout is the resource's custom timeout for an update, in seconds, or zero.
	timeout float64
	// complaint is the provider's error from an update that it reported as partly done. That is how the Kubernetes provider
	// reports a denied update, so it is the error to show if the markers have not changed.
	complaint string
	*rpc.ReadResponse
}

func (o *liveObject) markers() markers.Tags { return provider.Observe(o.urn, o.ReadResponse).Markers }

var errWouldReplace = errors.New("a change of its markers would replace it")

// wouldChangeError lists the properties in which the provider still finds a change, when it is given inputs that are meant
// to leave the object as it is.
type wouldChangeError []string

func (e wouldChangeError) Error() string {
	return "its provider would change more than its markers: " + cmp.Or(strings.Join(e, ", "), "it does not say what")
}

// retagging returns the Update request that would make tags the object's only markers, and does not send it. A plan calls it
// to learn whether the change is possible. With nil tags, the request takes the markers off.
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

// widened returns the object with inputs that also have the live values which an update would otherwise remove, although no
// diff shows it. On Kubernetes, those include the fields that kubectl has set. It does not change o.
func (o *liveObject) widened(ctx context.Context) (*liveObject, error) {
	if o.Inputs == nil {
		return nil, errors.New("its provider does not read an object's inputs")
	}
	inputs := proto.CloneOf(o.Inputs)
	if markers.FamilyOf(o.urn.Type()).KeepLive(inputs, o.Properties); proto.Equal(inputs, o.Inputs) {
		return o, nil
	}
	props.KeepSecrets(inputs, o.Properties)
	// The Kubernetes provider keeps a copy of the inputs among the outputs, and compares with that. Reading again updates
	// the copy.
	wide := *o
	return &wide, wide.readAgain(ctx, o.Properties, inputs)
}

// readAgain reads the object, giving the provider those outputs and inputs as its last state, and keeps the answer in o.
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

// restingInputs are inputs in which the provider's Diff finds no change to the object. checks is set if it also finds none
// after they have been through the provider's Check, so that Check is safe to use for the update.
type restingInputs struct {
	inputs *structpb.Struct
	checks bool
}

// inputsAsItIs returns inputs that describe the object exactly as it is. It starts from those that Read gave. They leave out
// what the program never set, such as a tag of another system's, so it takes each property in which the provider finds a
// difference from the outputs, and tries once more.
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
		// Checked inputs are preferred, since Check fills in what a provider derives from the tags. But Check may reject a
		// live value or add a default that the object lacks, so the unchecked inputs are tried too.
		candidates := []*structpb.Struct{inputs}
		if filled, err := o.check(ctx, inputs, inputs); err == nil {
			candidates = []*structpb.Struct{filled, inputs}
		}
		for _, news := range candidates {
			diff, err := o.diff(ctx, inputs, news)
			if err != nil {
				return restingInputs{}, err
			}
			if !diffs.HasChanges(diff) {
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
	// The failures' reasons are left out, since they may quote a secret.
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

// retag makes tags the object's only markers, and reads the object back to see that it worked. It calls mayCall before each
// Update and stops if that fails, which lets the caller check that its claim on the record still holds.
func (o *liveObject) retag(ctx context.Context, tags markers.Tags, mayCall func(context.Context) error) error {
	before := o.markers()
	if err := o.writeMarkers(ctx, tags, mayCall); err != nil {
		return err
	}
	// Some providers remove only the labels that they have written themselves. If an unwanted marker is still there, write
	// it with an empty value, which counts as no marker and makes the label the provider's, and then remove it again.
	blanked := markers.Tags{}
	for key := range o.markers() {
		if tags[key] == "" {
			blanked[key] = ""
		}
	}
	if len(blanked) > 0 {
		maps.Copy(blanked, tags)
		for _, next := range []markers.Tags{blanked, tags} {
			if hasOtherMarkers(o.markers(), before, tags) {
				break
			}
			if err := o.writeMarkers(ctx, next, mayCall); err != nil {
				return err
			}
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

// hasOtherMarkers reports whether someone else has marked an object while its markers were being changed from before to wanted.
func hasOtherMarkers(now, before, wanted markers.Tags) bool {
	for key, value := range now {
		if value != "" && value != before[key] && value != wanted[key] {
			return true
		}
	}
	return false
}

// writeMarkers sends one Update with those markers, and reads the object again.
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
	// An error that comes with a state may only mean that the object is not ready, which markers do not change. So go on,
	// and let the caller judge by the markers that are read back.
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
