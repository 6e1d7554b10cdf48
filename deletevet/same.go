package deletevet

import (
	"cmp"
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
	// Dynamic resources all have one type, and differ in their code. Patches of one object differ in their field manager.
	if outputsDiffer(a, b, "__provider") || strings.HasSuffix(string(a.Type), "Patch") && outputsDiffer(a, b, "__fieldManager") {
		return Different
	}
	if x, y := uniqueName(a), uniqueName(b); x != "" && x == y {
		return Same
	} else if x != "" && y != "" || outputsDiffer(a, b, "region") {
		return Different
	}
	if a.ProviderID == b.ProviderID || a.ProviderConfig != nil && b.ProviderConfig != nil && proto.Equal(accountSettings(a.ProviderConfig), accountSettings(b.ProviderConfig)) {
		return SameIDAndPlace
	}
	return SameID
}

// uniqueName is an object's ARN or Kubernetes UID, or "" if it shows none.
func uniqueName(object Description) string {
	arn := props.Text(object.Outputs, "arn")
	// An ARN among the inputs is that of something else, such as the target of an event rule.
	if props.Text(object.Inputs, "arn") != "" && arn != object.ID {
		return ""
	}
	return cmp.Or(arn, props.Text(object.Outputs, "metadata.uid"))
}

func outputsDiffer(a, b Description, name string) bool {
	x, y := props.Text(a.Outputs, name), props.Text(b.Outputs, name)
	return x != "" && y != "" && x != y
}

// accountSettings is a provider's configuration without the settings that are known not to choose an account, a region or a cluster.
func accountSettings(config *structpb.Struct) *structpb.Struct {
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
		return readAlike || sameValues(p.Going.Inputs, p.Staying.Inputs) || p.wasWrittenOver() || p.idIsMadeOfInputs() && p.UpdatesInPlace()
	case SameID:
		// Two accounts can have objects that are alike.
		return p.wasWrittenOver()
	default:
		return false
	}
}

// wasWrittenOver reports whether the state that goes now reads, in place of a value of its own, that of the one which stays.
func (p Pair) wasWrittenOver() bool {
	was, is, others := comparableValues(p.Going.Outputs), comparableValues(p.GoingNow.Outputs), comparableValues(p.Staying.Outputs)
	for name, value := range was.Fields {
		if now := is.Fields[name]; now != nil && !proto.Equal(now, value) && proto.Equal(now, others.Fields[name]) {
			return true
		}
	}
	return false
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

// sameValues is false for two sets of properties that are empty, and so show nothing.
func sameValues(a, b *structpb.Struct) bool {
	x := comparableValues(a)
	return len(x.Fields) > 0 && proto.Equal(x, comparableValues(b))
}

// comparableValues returns properties without their markers, their secrecy, what is empty, and a provider's notes to itself.
func comparableValues(properties *structpb.Struct) *structpb.Struct {
	plain := props.Plain(properties)
	markers.Rewrite(plain, nil)
	maps.DeleteFunc(plain.Fields, func(name string, value *structpb.Value) bool {
		return strings.HasPrefix(name, "__") || props.IsAbsent(value) || props.IsEmpty(value)
	})
	return plain
}
