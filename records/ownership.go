package records

import "github.com/pulumi/pulumi/sdk/v3/go/common/resource"

// Owner says whose word permits a delete.
type Owner string

// The owners.
const (
	ByMarker Owner = "marker"
	ByRecord Owner = "record"
)

// Ownership says how plunge knows that a resource's object is the stack's to delete.
type Ownership struct {
	By  Owner  `json:"by"`
	Why string `json:"why"`
	// Unchecked is set where the type may take markers after all. A delete asks the provider again.
	Unchecked bool `json:"unchecked,omitempty"`
	// AwaitsUpdate is set for an object that gets its markers with the next update that the program asks for.
	AwaitsUpdate bool `json:"awaitsUpdate,omitempty"`
	// DropsMarkers is set for an object that came back without the markers that it was sent. It is sent none again.
	DropsMarkers bool `json:"dropsMarkers,omitempty"`
	// EmptyTags is set if the program gives the resource empty tags. It is then shown those, and not none, once the markers are hidden.
	EmptyTags bool `json:"emptyTags,omitempty"`
	// Formerly lists earlier URNs of the resource, which its live marker may still name.
	Formerly []resource.URN `json:"formerly,omitempty"`
	// FormerStores lists the IDs of other stores that the live marker may still name, as it does after a stack has moved.
	FormerStores []string `json:"formerStores,omitempty"`
	// ImportedAs is the URN marker, of this stack's, that the object had when it was imported, and may still have.
	ImportedAs string    `json:"importedAs,omitempty"`
	Autoname   *Autoname `json:"autoname,omitempty"`
}

// Namer says where an object's name came from.
type Namer string

// The namers.
const (
	NamedByPlunge   Namer = "plunge"
	NamedByProgram  Namer = "program"
	NamedByPattern  Namer = "pattern"
	NamedByProvider Namer = "provider"
	// NamedByNone is for a resource with no input that plunge knows to be its name.
	NamedByNone Namer = "none"
)

// Autoname tells of an object's name.
type Autoname struct {
	By Namer `json:"by"`
	// Name is left out if it is a secret.
	Name string `json:"name,omitempty"`
	// C1 is set where the name keeps a second create from making a second object. If not, Uncovered says why.
	C1        bool   `json:"c1"`
	Uncovered string `json:"uncovered,omitempty"`
}
