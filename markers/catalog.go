package markers

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// CatalogFormat is part of the file name of a cached catalog. Raise it whenever a family parses its source differently,
// so that old caches are not used.
const CatalogFormat = 3

// Type describes one resource type: where its markers go, and which input is its name.
type Type struct {
	// Native is the Terraform or CloudFormation type, or else the token.
	Native string `json:"native"`
	// Placement is where its markers go. If it takes none, WhyNot says why. Check WhyNot first, since Placement may be
	// filled in either way.
	Placement Placement `json:"placement,omitzero"`
	WhyNot    string    `json:"whyNot,omitempty"`
	// IgnoresMarkers is set for a type that has tags but is never marked. Markers that one of its objects shows say
	// nothing about its owner. WhyNot is then set too.
	IgnoresMarkers bool      `json:"ignoresMarkers,omitempty"`
	Name           NameInput `json:"name,omitzero"`
}

// NameInput is the input that a provider fills with a name if the program gives none.
type NameInput struct {
	Path      string `json:"path"`
	MaxLength int    `json:"maxLength,omitempty"`
	// Identifies is set if the schema makes the name part of the object's identifier. IsID is set if the name is the
	// whole identifier.
	Identifies bool `json:"identifies,omitempty"`
	IsID       bool `json:"isID,omitempty"`
}

const whyNoTags = "the type has no tags argument"

// Catalog says which of one provider's types take markers.
type Catalog struct {
	types   map[tokens.Type]Type
	byToken func(tokens.Type) Type
}

// Parse builds the catalog from the data of the family's [Source]. For [ByToken], data is not used.
func (f *Family) Parse(data []byte) (*Catalog, error) {
	if f.Source == ByToken {
		return &Catalog{byToken: f.byToken}, nil
	}
	types, err := f.parse(data)
	if err == nil && len(types) == 0 {
		err = errors.New("it lists no types")
	}
	if err != nil {
		return nil, fmt.Errorf("read the provider's description of its types: %w", err)
	}
	for token, described := range types {
		types[token] = described.withExceptions()
	}
	return &Catalog{types: types}, nil
}

// Type describes a type, and reports whether the catalog has it.
func (c *Catalog) Type(resourceType tokens.Type) (_ Type, known bool) {
	if c.byToken != nil {
		return c.byToken(resourceType), true
	}
	if described, ok := c.types[resourceType]; ok {
		return described, true
	}
	return Type{Native: string(resourceType), WhyNot: "the provider's schema does not have the type"}, false
}

// All yields every type in the catalog. For a [ByToken] family there are none.
func (c *Catalog) All() iter.Seq2[tokens.Type, Type] { return maps.All(c.types) }

// MarshalJSON implements [json.Marshaler], for a cache.
func (c *Catalog) MarshalJSON() ([]byte, error) { return json.Marshal(c.types) }

// UnmarshalJSON implements [json.Unmarshaler].
func (c *Catalog) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &c.types) }
