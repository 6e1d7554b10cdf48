package records

import "github.com/pulumi/pulumi/sdk/v3/go/common/resource"

// Owner says what shows that an object may be deleted: its live markers, or its record alone.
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
	// Unchecked is set if the object was taken for record-owned without a check of whether its type takes markers. That
	// is checked before it is deleted.
	Unchecked bool `json:"unchecked,omitempty"`
	// AwaitsUpdate is set for an object that gets its markers with the next update that the program asks for.
	AwaitsUpdate bool `json:"awaitsUpdate,omitempty"`
	// DropsMarkers is set for an object that came back without the markers that it was sent. It is sent none again.
	DropsMarkers bool `json:"dropsMarkers,omitempty"`
	// EmptyTags is set if the program gives the resource empty tags. When the markers are hidden, the program is then
	// shown empty tags and not absent ones.
	EmptyTags bool `json:"emptyTags,omitempty"`
	// Formerly lists earlier URNs of the resource, which its live marker may still name.
	Formerly []resource.URN `json:"formerly,omitempty"`
	// FormerStores lists the IDs of other stores that the live marker may still name, as it does after a stack has moved.
	FormerStores []string `json:"formerStores,omitempty"`
	// ImportedAs is the URN marker that the object had when it was imported, if that was a marker of this stack. The
	// object may still have it.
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

// Autoname records an object's name, and who chose it.
type Autoname struct {
	By Namer `json:"by"`
	// Name is left out if it is a secret.
	Name string `json:"name,omitempty"`
	// C1 is set if the name is fixed, so that repeating the create cannot make a second object. If it is not set,
	// Uncovered says why.
	C1        bool   `json:"c1"`
	Uncovered string `json:"uncovered,omitempty"`
}
