package records

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	json "github.com/go-json-experiment/json/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// State is one resource state as Pulumi serialises it. It keeps any fields that this plunge does not know. A state may
// be shared between records and snapshots, so change only a copy.
type State struct {
	apitype.ResourceV3
	unknown unknownFields
}

// MarshalJSON implements [json.Marshaler].
func (s State) MarshalJSON() ([]byte, error) { return json.Marshal(s) }

// UnmarshalJSON implements [json.Unmarshaler].
func (s *State) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, s) }

// MarshalJSONTo is the streaming form of MarshalJSON.
func (s State) MarshalJSONTo(encoder *jsontext.Encoder) error {
	return encodeWith(encoder, &s.ResourceV3, s.unknown)
}

// UnmarshalJSONFrom is the streaming form of UnmarshalJSON.
func (s *State) UnmarshalJSONFrom(decoder *jsontext.Decoder) (err error) {
	s.unknown, err = decodeKeeping(decoder, &s.ResourceV3)
	s.shareStrings()
	return err
}

// IsProvider reports whether the state is a provider's configuration.
func (s *State) IsProvider() bool { return strings.HasPrefix(string(s.Type), "pulumi:providers:") }

// Manages reports whether the state stands for an object that the stack's providers create and delete.
func (s *State) Manages() bool { return s.Custom && !s.External && !s.IsProvider() && s.ViewOf == "" }

// Operation is a provider call that has begun, and whose result is not recorded.
type Operation struct {
	Type     apitype.OperationType `json:"type"`
	Resource *State                `json:"resource"`
	// Run is the ID of the run that began it. It may be empty. Pulumi has no such field, and [Assemble] leaves it set, so
	// the caller clears it before the snapshot goes to Pulumi.
	Run string `json:"run,omitempty"`
}

// Snippet is one PCL snippet, with any fields that this plunge does not know.
type Snippet struct {
	apitype.SnippetV1
	unknown unknownFields
}

// MarshalJSON implements [json.Marshaler].
func (s Snippet) MarshalJSON() ([]byte, error) { return json.Marshal(s) }

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Snippet) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, s) }

// MarshalJSONTo is the streaming form of MarshalJSON.
func (s Snippet) MarshalJSONTo(encoder *jsontext.Encoder) error {
	return encodeWith(encoder, &s.SnippetV1, s.unknown)
}

// UnmarshalJSONFrom is the streaming form of UnmarshalJSON.
func (s *Snippet) UnmarshalJSONFrom(decoder *jsontext.Decoder) (err error) {
	s.unknown, err = decodeKeeping(decoder, &s.SnippetV1)
	return err
}

// A Reference is what one state needs of another: a URN, or a provider's URN and ID joined by "::".
type Reference string

// Provides lists the references that the state satisfies.
func (s *State) Provides() []Reference {
	if s.IsProvider() {
		return []Reference{Reference(s.URN), Reference(s.URN) + "::" + Reference(s.ID)}
	}
	return []Reference{Reference(s.URN)}
}

// Needs returns the references that must be satisfied by earlier states for Pulumi's integrity check to pass, sorted
// and once each.
func (s *State) Needs() []Reference {
	var needs []Reference
	add := func(urns ...resource.URN) {
		for _, urn := range urns {
			if urn != "" {
				needs = append(needs, Reference(urn))
			}
		}
	}
	add(s.Parent, s.DeletedWith)
	add(s.Dependencies...)
	add(s.ReplaceWith...)
	for _, urns := range s.PropertyDependencies {
		add(urns...)
	}
	// A state that awaits its replacement has no object, and may outlive its provider.
	if s.Provider != "" && !s.PendingReplacement {
		needs = append(needs, Reference(s.Provider))
	}
	slices.Sort(needs)
	return slices.Compact(needs)
}

// ProviderURN splits the state's provider reference. Both parts are empty if it has none.
func (s *State) ProviderURN() (urn resource.URN, id string) {
	cut := strings.LastIndex(s.Provider, "::")
	if cut < 0 {
		return "", ""
	}
	return resource.URN(s.Provider[:cut]), s.Provider[cut+len("::"):]
}

// Renamed returns the state with its own URN and its references mapped. It is s itself if none changes.
func (s *State) Renamed(names map[resource.URN]resource.URN) *State {
	changed := false
	one := func(urn resource.URN) resource.URN {
		if renamed, ok := names[urn]; ok && renamed != urn {
			changed = true
			return renamed
		}
		return urn
	}
	each := func(urns []resource.URN) []resource.URN {
		urns = slices.Clone(urns)
		for i := range urns {
			urns[i] = one(urns[i])
		}
		return urns
	}
	next := *s
	next.URN, next.Parent, next.DeletedWith, next.ViewOf = one(s.URN), one(s.Parent), one(s.DeletedWith), one(s.ViewOf)
	next.Dependencies, next.ReplaceWith = each(s.Dependencies), each(s.ReplaceWith)
	if urn, id := s.ProviderURN(); urn != "" {
		next.Provider = string(one(urn)) + "::" + id
	}
	if s.PropertyDependencies != nil {
		next.PropertyDependencies = make(map[resource.PropertyKey][]resource.URN, len(s.PropertyDependencies))
		for key, urns := range s.PropertyDependencies {
			next.PropertyDependencies[key] = each(urns)
		}
	}
	if !changed {
		return s
	}
	return &next
}
