package diffs

import (
	"errors"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
)

// This file does what the engine does around a provider's Diff, for the calls that plunge makes itself.

// FillFromInputs fills in a diff that the provider has left to the engine, which would count the markers.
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

// Completed fills in a diff that the provider has left to the engine.
func Completed(diff *rpc.DiffResponse, request *rpc.DiffRequest) *rpc.DiffResponse {
	if diff.Changes != rpc.DiffResponse_DIFF_UNKNOWN {
		return diff
	}
	filled := proto.CloneOf(diff)
	if FillFromInputs(filled, request.OldInputs, request.News) != nil {
		return diff
	}
	return filled
}

// KeepIgnored does for a bound object what the engine does for a recorded one: it takes what ignoreChanges names from the object.
func KeepIgnored(inputs, live *structpb.Struct, rules []string) error {
	if len(rules) == 0 {
		return nil
	}
	options := plugin.MarshalOptions{KeepSecrets: true, KeepResources: true}
	news, newsErr := plugin.UnmarshalProperties(inputs, options)
	olds, oldsErr := plugin.UnmarshalProperties(live, options)
	if err := errors.Join(newsErr, oldsErr); err != nil {
		return err
	}
	for _, rule := range rules {
		if path, err := resource.ParsePropertyPath(rule); err == nil {
			path.Reset(olds, news)
		}
	}
	kept, err := plugin.MarshalProperties(news, options)
	inputs.Fields = kept.GetFields()
	return err
}
