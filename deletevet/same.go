package deletevet

import (
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file is the one definition of "these two are the same object". An equal ID is not enough: two Lambda
// permissions can share one, and so can objects of one name in two regions or accounts.

// Description is what a state, or a provider's Read, says of an object.
type Description struct {
	Type            tokens.Type
	ID              string
	Inputs, Outputs *structpb.Struct
	// ProviderID tells the provider's instances apart. ProviderConfig is nil if that provider's configuration is not known.
	ProviderID     string
	ProviderConfig *structpb.Struct
}

// Likeness is how much two descriptions show of being one object.
type Likeness int

// The likenesses, from the least to the most.
const (
	// Different objects are certainly two.
	Different Likeness = iota
	// SameID is all that is known of them. Their providers may be set to different accounts or regions.
	SameID
	// SameIDAndPlace also have providers that are set to the same account and region.
	SameIDAndPlace
	// Same objects are certainly one.
	Same
)

// noIdentity is the ID that some providers give to every resource, such as each random password.
const noIdentity = "none"

// HaveOneID reports whether two objects have the same type and ID, without which they cannot be one.
func HaveOneID(a, b Description) bool {
	return a.Type == b.Type && a.ID != "" && a.ID != noIdentity && records.CanonicalID(a.Type, a.ID) == records.CanonicalID(b.Type, b.ID)
}

// Compare says what two descriptions show by themselves.
func Compare(a, b Description) Likeness {
	if !HaveOneID(a, b) {
		return Different
	}
	// Azure's IDs, and most of Google's, are unique in the whole cloud.
	isGoogle := strings.HasPrefix(string(a.Type), "gcp:") || strings.HasPrefix(string(a.Type), "google")
	if records.IsAzurePath(a.Type, a.ID) || isGoogle && strings.HasPrefix(a.ID, "projects/") {
		return Same
	}
	for _, path := range []string{"arn", "metadata.uid"} {
		// An ARN among the inputs is that of something else, such as the target of an event rule.
		x, y := props.Text(a.Outputs, path), props.Text(b.Outputs, path)
		switch isOwn := path != "arn" || props.Text(a.Inputs, path)+props.Text(b.Inputs, path) == "" || x == a.ID; {
		case x == "" || y == "" || !isOwn:
		case x == y:
			return Same
		default:
			return Different
		}
	}
	if x, y := props.Text(a.Outputs, "region"), props.Text(b.Outputs, "region"); x != "" && y != "" && x != y {
		return Different
	}
	if a.ProviderID == b.ProviderID || a.ProviderConfig != nil && b.ProviderConfig != nil && proto.Equal(placeOf(a.ProviderConfig), placeOf(b.ProviderConfig)) {
		return SameIDAndPlace
	}
	return SameID
}

// placeOf is a provider's configuration without the settings that are known not to choose an account, a region or a cluster.
func placeOf(config *structpb.Struct) *structpb.Struct {
	place := props.Plain(config)
	if mappings := props.At(place, "__internal.envVarMappings"); mappings != nil {
		place.Fields["envVarMappings"] = mappings
	}
	maps.DeleteFunc(place.Fields, func(name string, _ *structpb.Value) bool {
		return strings.HasPrefix(name, "__") || strings.HasPrefix(name, "skip") ||
			slices.Contains([]string{"version", "pluginDownloadURL", "defaultTags", "defaultLabels", "ignoreTags", "maxRetries"}, name)
	})
	return place
}

// Pair is two states with one ID: the one that is to be deleted, and one that stays.
type Pair struct {
	// Going and Staying are as the states have them.
	Going, Staying Description
	// GoingNow and StayingNow are what a Read of each state returns. Where that tells nothing, they repeat the state.
	GoingNow, StayingNow Description
	// UpdatesInPlace asks the provider whether it could turn GoingNow into what Staying's inputs ask for, without replacing it.
	UpdatesInPlace func() bool
}

// IsOneObject reports whether there is evidence that deleting the one would delete the other's object.
// Without any, the delete goes ahead, as it does under stock Pulumi.
func (p Pair) IsOneObject() bool {
	readAlike := sameValues(p.GoingNow.Outputs, p.StayingNow.Outputs)
	switch Compare(p.GoingNow, p.StayingNow) {
	case Same:
		return true
	case SameIDAndPlace:
		return readAlike || sameValues(p.Going.Inputs, p.Staying.Inputs) || p.idIsMadeOfInputs() && p.UpdatesInPlace()
	case SameID:
		// Two accounts can have objects that are alike. But making the one that stays has changed what the other reads.
		return readAlike && !sameValues(p.Going.Outputs, p.GoingNow.Outputs)
	default:
		return false
	}
}

// idIsMadeOfInputs tells an ID that names an object from one that a provider gives to all its resources.
func (p Pair) idIsMadeOfInputs() bool {
	for name := range p.Going.Inputs.GetFields() {
		if text := props.Text(p.Going.Inputs, name); text != "" && text == props.Text(p.Staying.Inputs, name) && strings.Contains(p.Going.ID, text) {
			return true
		}
	}
	return false
}

// sameValues compares properties apart from their markers, their secrecy, and a provider's notes to itself.
func sameValues(a, b *structpb.Struct) bool {
	comparable := func(properties *structpb.Struct) *structpb.Struct {
		plain := props.Plain(properties)
		markers.Rewrite(plain, nil)
		maps.DeleteFunc(plain.Fields, func(name string, value *structpb.Value) bool {
			return strings.HasPrefix(name, "__") || props.IsAbsent(value) || props.IsEmpty(value)
		})
		return plain
	}
	return proto.Equal(comparable(a), comparable(b))
}
