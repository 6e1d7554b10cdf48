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

// This file decides whether two states stand for the same object. An equal ID does not prove it: two Lambda permissions
// can share one, and so can objects of the same name in two regions or accounts.

// Description is an object as a stored state describes it, or as a provider's Read does.
type Description struct {
	Type            tokens.Type
	ID              string
	Inputs, Outputs *structpb.Struct
	// ProviderID is the ID of the provider resource, as in the state's provider reference. ProviderConfig is that
	// resource's inputs, or nil if they are not known.
	ProviderID     string
	ProviderConfig *structpb.Struct
}

// Likeness says how strong the evidence is that two descriptions are of one object.
type Likeness int

// The likenesses, from the least to the most.
const (
	// Different means that they are certainly two objects.
	Different Likeness = iota
	// SameID means that only their type and ID are known to be equal. Their providers may be set to different accounts
	// or regions.
	SameID
	// SameIDAndPlace means that their providers are also set to the same account and region.
	SameIDAndPlace
	// Same means that they are certainly one object.
	Same
)

// noIdentity is the ID that some providers give to every resource, such as each random password.
const noIdentity = "none"

// HaveOneID reports whether two objects have the same type and ID, without which they cannot be one.
func HaveOneID(a, b Description) bool {
	return a.Type == b.Type && a.ID != "" && a.ID != noIdentity && records.CanonicalID(a.Type, a.ID) == records.CanonicalID(b.Type, b.ID)
}

// Compare judges two descriptions from their own content, without asking a provider.
func Compare(a, b Description) Likeness {
	if !HaveOneID(a, b) {
		return Different
	}
	// Azure's IDs, and most of Google's, are unique in the whole cloud.
	isGoogle := strings.HasPrefix(string(a.Type), "gcp:") || strings.HasPrefix(string(a.Type), "google")
	if records.IsAzurePath(a.Type, a.ID) || isGoogle && strings.HasPrefix(a.ID, "projects/") {
		return Same
	}
	// All dynamic resources have one type, and are told apart by their code. Kubernetes patches of one object are told
	// apart by their field manager.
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

// accountSettings returns the part of a provider's configuration that may choose an account, a region or a cluster. It
// leaves out the settings that are known not to.
func accountSettings(config *structpb.Struct) *structpb.Struct {
	place := props.Plain(config)
	// These mappings choose which environment variables the provider reads, and so may choose its credentials. They are
	// moved out of "__internal", which is dropped below.
	if mappings := props.At(place, "__internal.envVarMappings"); mappings != nil {
		place.Fields["envVarMappings"] = mappings
	}
	maps.DeleteFunc(place.Fields, func(name string, _ *structpb.Value) bool {
		return strings.HasPrefix(name, "__") || strings.HasPrefix(name, "skip") ||
			slices.Contains([]string{"version", "pluginDownloadURL", "defaultTags", "defaultLabels", "ignoreTags", "maxRetries"}, name)
	})
	return place
}

// Pair is two states with the same ID. One is about to be deleted, and the other stays in the stack.
type Pair struct {
	// Going is the state that is to be deleted, and Staying the one that is kept, both as they are stored.
	Going, Staying Description
	// GoingNow and StayingNow are what the provider's Read returns for each. Where a Read tells nothing, they are
	// copies of the stored states.
	GoingNow, StayingNow Description
	// UpdatesInPlace asks the provider whether it could turn GoingNow into what Staying's inputs ask for, without replacing it.
	UpdatesInPlace func() bool
}

// IsOneObject reports whether there is evidence that deleting Going would destroy the object of Staying. Without
// evidence the delete goes ahead, as it does under stock Pulumi.
func (p Pair) IsOneObject() bool {
	readAlike := sameValues(p.GoingNow.Outputs, p.StayingNow.Outputs)
	switch Compare(p.GoingNow, p.StayingNow) {
	case Same:
		return true
	case SameIDAndPlace:
		return readAlike || sameValues(p.Going.Inputs, p.Staying.Inputs) || p.wasWrittenOver() || p.idIsMadeOfInputs() && p.UpdatesInPlace()
	case SameID:
		// Equal values prove nothing here, since two accounts can have objects that are alike.
		return p.wasWrittenOver()
	default:
		return false
	}
}

// wasWrittenOver reports whether some output of Going has changed to the value that Staying has. That shows that
// creating Staying wrote to the same object.
func (p Pair) wasWrittenOver() bool {
	was, is, others := comparableValues(p.Going.Outputs), comparableValues(p.GoingNow.Outputs), comparableValues(p.Staying.Outputs)
	for name, value := range was.Fields {
		if now := is.Fields[name]; now != nil && !proto.Equal(now, value) && proto.Equal(now, others.Fields[name]) {
			return true
		}
	}
	return false
}

// idIsMadeOfInputs reports whether the ID contains an input that both states share. Such an ID names an object, unlike
// one that a provider gives to all its resources.
func (p Pair) idIsMadeOfInputs() bool {
	for name := range p.Going.Inputs.GetFields() {
		if text := props.Text(p.Going.Inputs, name); text != "" && text == props.Text(p.Staying.Inputs, name) && strings.Contains(p.Going.ID, text) {
			return true
		}
	}
	return false
}

// sameValues reports whether two property maps have equal values. It is false for two empty maps, which are no
// evidence.
func sameValues(a, b *structpb.Struct) bool {
	x := comparableValues(a)
	return len(x.Fields) > 0 && proto.Equal(x, comparableValues(b))
}

// comparableValues returns a copy of the properties without what can differ between two states of one object: markers,
// secret wrappers, empty values, and the provider's internal "__" properties.
func comparableValues(properties *structpb.Struct) *structpb.Struct {
	plain := props.Plain(properties)
	markers.Rewrite(plain, nil)
	maps.DeleteFunc(plain.Fields, func(name string, value *structpb.Value) bool {
		return strings.HasPrefix(name, "__") || props.IsAbsent(value) || props.IsEmpty(value)
	})
	return plain
}
