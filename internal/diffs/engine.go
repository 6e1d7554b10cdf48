package diffs

import (
	"errors"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
)

// This file repeats what the engine does before and after it calls a provider's Diff.

// FillFromInputs compares a resource's old and new inputs, and writes the result into response. The engine does the same
// when a provider answers DIFF_UNKNOWN, and this is meant only for such a response, since it overwrites Changes. By
// doing it in the engine's place, a caller can choose the inputs, and so leave out a difference that is not to count.
//
// A value that has become unknown is a change, and one that has only become secret is not. Unlike the engine, it does
// not apply ignoreChanges. If the inputs cannot be decoded, it returns an error and leaves response as it is.
func FillFromInputs(response *rpc.DiffResponse, olds, news *structpb.Struct) error {
	var sides [2]resource.PropertyMap
	for i, side := range []*structpb.Struct{olds, news} {
		var err error
		if sides[i], err = plugin.UnmarshalProperties(side, plugin.MarshalOptions{KeepUnknowns: true}); err != nil {
			return err
		}
	}
	diff := sides[0].Diff(sides[1])
	if response.Changes = rpc.DiffResponse_DIFF_NONE; !diff.AnyChanges() {
		return nil
	}
	response.Changes, response.HasDetailedDiff, response.DetailedDiff = rpc.DiffResponse_DIFF_SOME, true, map[string]*rpc.PropertyDiff{}
	for _, key := range diff.ChangedKeys() {
		response.Diffs = append(response.Diffs, string(key))
	}
	for path, change := range plugin.NewDetailedDiffFromObjectDiff(diff, true) {
		response.DetailedDiff[path] = &rpc.PropertyDiff{Kind: rpc.PropertyDiff_Kind(change.Kind), InputDiff: true}
	}
	return nil
}

// Resolved returns a diff that says whether anything has changed. If the provider has answered DIFF_UNKNOWN, that is a
// copy which [FillFromInputs] has filled in from the request's old and new inputs. Otherwise it is diff itself. If the
// inputs cannot be decoded, it is also diff itself, which is then still DIFF_UNKNOWN.
func Resolved(diff *rpc.DiffResponse, request *rpc.DiffRequest) *rpc.DiffResponse {
	if diff.Changes != rpc.DiffResponse_DIFF_UNKNOWN {
		return diff
	}
	filled := proto.CloneOf(diff)
	if FillFromInputs(filled, request.OldInputs, request.News) != nil {
		return diff
	}
	return filled
}

// KeepIgnored applies a resource's ignoreChanges option to target, in place. Each path that the option names gets the
// value that it has in source, or is removed if source has none. The engine does this to a program's inputs, with the
// old inputs from the state as the source. plunge has to do it itself when the source or the target holds values that
// it has read from the cloud, since the engine never sees those.
//
// A value that is secret in source stays secret. As in the engine, it is no error if a path is not valid or cannot be
// followed, as when it names an element that only one of two lists has. target must not be nil, and should hold no
// unknown values: unless ignoreChanges is empty, they are all lost. After an error, target may be empty.
func KeepIgnored(target, source *structpb.Struct, ignoreChanges []string) error {
	if len(ignoreChanges) == 0 {
		return nil
	}
	options := plugin.MarshalOptions{KeepSecrets: true, KeepResources: true}
	news, newsErr := plugin.UnmarshalProperties(target, options)
	olds, oldsErr := plugin.UnmarshalProperties(source, options)
	if err := errors.Join(newsErr, oldsErr); err != nil {
		return err
	}
	for _, rule := range ignoreChanges {
		if path, err := resource.ParsePropertyPath(rule); err == nil {
			path.Reset(olds, news)
		}
	}
	kept, err := plugin.MarshalProperties(news, options)
	target.Fields = kept.GetFields()
	return err
}
