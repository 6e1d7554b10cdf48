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
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/markers"
)

// This file builds the inputs and outputs that a provider is shown, from the recorded ones and the live ones.

// withLiveValues returns copies of the recorded outputs and inputs, in that order, in which the named properties have
// their live values. Additions inside those properties are left out, so that the provider sees no reason to remove
// them.
func withLiveValues(urn resource.URN, outputs, inputs *structpb.Struct, live *rpc.ReadResponse, names []string) (_, _ *structpb.Struct) {
	overlay := func(recorded, now *structpb.Struct) *structpb.Struct {
		seen, result := drift.Compare(recorded, now, inputs, markers.InFamily(urn.Type())).WithoutAdditions, withAdditions(recorded, nil, nil)
		for _, name := range names {
			if result.Fields[name] = seen.Fields[name]; seen.Fields[name] == nil {
				delete(result.Fields, name)
			}
		}
		return result
	}
	return overlay(outputs, live.Properties), overlay(inputs, cmp.Or(live.Inputs, inputs))
}

// overlaid returns a copy of properties that has each value of live, in maps at any depth. It keeps what live lacks, and the secret marks of both.
func overlaid(properties, live *structpb.Struct) *structpb.Struct {
	result := withAdditions(properties, nil, nil)
	for name, value := range live.GetFields() {
		if inner := props.Object(result.Fields[name]); inner != nil && props.Object(value) != nil {
			inner.Fields = overlaid(inner, props.Object(value)).Fields
		} else if !props.IsAbsent(value) {
			result.Fields[name] = proto.CloneOf(value)
		}
	}
	props.KeepSecrets(result, properties)
	props.KeepSecrets(result, live)
	return result
}

// withAdditions returns a copy of properties with added merged in. added may be nil. outputs is needed only if
// properties are inputs: a list that has an addition, and that the inputs lack, is taken whole from there.
func withAdditions(properties, added, outputs *structpb.Struct) *structpb.Struct {
	result := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	proto.Merge(result, properties)
	for name, addition := range added.GetFields() {
		result.Fields[name] = drift.Join(result.Fields[name], addition, outputs.GetFields()[name])
	}
	return result
}

// isInput reports whether a top-level property is among the program's inputs, or among those that the provider has read
// back.
func isInput(name string, request *rpc.UpdateRequest, live *rpc.ReadResponse) bool {
	return request.News.GetFields()[name] != nil || live.Inputs.GetFields()[name] != nil
}

// additionsToKeep returns the additions that an update might remove unless it asks for them: those in properties that
// are inputs, and those in outputs that hold the object's tags, such as tagsAll. The provider is not shown any other
// addition, and so has no reason to remove it.
func additionsToKeep(urn resource.URN, request *rpc.UpdateRequest, live *rpc.ReadResponse) *structpb.Struct {
	family, atRisk := markers.FamilyOf(urn.Type()), &structpb.Struct{}
	if family != nil {
		// On Kubernetes, only the fields that the provider manages or is about to take over are at risk. An update
		// leaves other field managers' fields alone, and must not name them. Elsewhere this copies nothing, and
		// everything is at risk.
		family.KeepLive(atRisk, live.Properties)
	}
	if len(atRisk.Fields) == 0 {
		atRisk = live.Properties
	}
	added := drift.Compare(request.Olds, atRisk, request.OldInputs, false).Added
	// The outputs that hold tags are known by having plunge's ownership tags in them. An object may have none of those yet.
	tags := markers.Placement{}.Holders(live.Properties)
	if family != nil {
		tags = append(tags, family.LivePaths(props.Names(live.Properties))...)
	}
	maps.DeleteFunc(added.Fields, func(name string, _ *structpb.Value) bool {
		return !isInput(name, request, live) && !slices.Contains(tags, name)
	})
	return added
}
