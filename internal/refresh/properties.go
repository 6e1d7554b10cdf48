package refresh

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/drift"
	"github.com/plunge-iac/plunge/markers"
)

// This file makes up the inputs and outputs that a provider is shown, from the recorded ones and the live ones.

// withLiveValues returns the recorded outputs and inputs, with the live values of the named properties and without what has been added to those.
func withLiveValues(urn resource.URN, outputs, inputs *structpb.Struct, live *rpc.ReadResponse, names []string) (_, _ *structpb.Struct) {
	overlay := func(recorded, now *structpb.Struct) *structpb.Struct {
		seen, result := drift.Compare(recorded, now, inputs, markers.InFamily(urn.Type())).Seen, withAdditions(recorded, nil, nil)
		for _, name := range names {
			if result.Fields[name] = seen.Fields[name]; seen.Fields[name] == nil {
				delete(result.Fields, name)
			}
		}
		return result
	}
	return overlay(outputs, live.Properties), overlay(inputs, cmp.Or(live.Inputs, inputs))
}

// withAdditions returns a copy of properties with additions, which may be nil. For inputs, outputs are as [drift.Join] takes them.
func withAdditions(properties, added, outputs *structpb.Struct) *structpb.Struct {
	result := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	proto.Merge(result, properties)
	for name, addition := range added.GetFields() {
		result.Fields[name] = drift.Join(result.Fields[name], addition, outputs.GetFields()[name])
	}
	return result
}

func isInput(name string, request *rpc.UpdateRequest, live *rpc.ReadResponse) bool {
	return request.News.GetFields()[name] != nil || live.Inputs.GetFields()[name] != nil
}

// additionsToKeep picks what has been added to an object's inputs or its tags. The provider is not shown any other
// addition, and so has no reason to remove it.
func additionsToKeep(urn resource.URN, request *rpc.UpdateRequest, live *rpc.ReadResponse) *structpb.Struct {
	family, atRisk := markers.FamilyOf(urn.Type()), &structpb.Struct{}
	if family != nil {
		// On Kubernetes an update leaves most other managers' fields by itself, and must not name them.
		family.KeepLive(atRisk, live.Properties)
	}
	if len(atRisk.Fields) == 0 {
		atRisk = live.Properties
	}
	added := drift.Compare(request.Olds, atRisk, request.OldInputs, false).Added
	tags := markers.Placement{}.Holders(live.Properties)
	maps.DeleteFunc(added.Fields, func(name string, _ *structpb.Value) bool {
		return !isInput(name, request, live) && !slices.Contains(tags, name)
	})
	return added
}
