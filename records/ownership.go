package records

import "github.com/pulumi/pulumi/sdk/v3/go/common/resource"

// Owner is the kind of evidence that permits the stack to delete an object.
type Owner string

// The kinds of evidence.
const (
	// ByMarker means that the markers on the live object must show it to be this resource's.
	ByMarker Owner = "marker"
	// ByRecord means that the record alone is enough, as the state is for stock Pulumi.
	ByRecord Owner = "record"
)

// Ownership says how plunge knows that a resource's object is the stack's to delete.
type Ownership struct {
	By Owner `json:"by"`
	// Why is the reason for By, in words for the user. Some reasons are also recognized by their exact text.
	Why string `json:"why"`
	// Unchecked is set if By is [ByRecord] although the type may take markers after all, as when a stack has just been
	// adopted. The provider's schema is asked before the object is deleted.
	Unchecked bool `json:"unchecked,omitempty"`
	// AwaitsUpdate is set for an object that has no markers yet, because an update of its tags would do more than change
	// them. It gets them with the next update that the program asks for.
	AwaitsUpdate bool `json:"awaitsUpdate,omitempty"`
	// DropsMarkers is set for an object that came back without the markers that it was sent. It is sent none again.
	DropsMarkers bool `json:"dropsMarkers,omitempty"`
	// EmptyTags is set if the program gives the resource empty tags. plunge takes its markers out of the tags that
	// the program sees, and must then leave empty tags and not absent ones.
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

// The sources of a name.
const (
	// NamedByPlunge is for the name that plunge proposes in place of a random one. It is the same on every run.
	NamedByPlunge Namer = "plunge"
	// NamedByProgram is for a name that the program sets as an input.
	NamedByProgram Namer = "program"
	// NamedByPattern is for a name that follows the stack's pulumi:autonaming configuration.
	NamedByPattern Namer = "pattern"
	// NamedByProvider is for a name that the provider made up, usually with a random suffix.
	NamedByProvider Namer = "provider"
	// NamedByNone is for a resource with no input that plunge knows to be its name.
	NamedByNone Namer = "none"
)

// Autoname records an object's name, and who chose it.
type Autoname struct {
	By Namer `json:"by"`
	// Name is left out if it is a secret.
	Name string `json:"name,omitempty"`
	// PreventsDuplicate is set if the name is fixed, so that repeating the create cannot make a second object.
	// If it is not set, Uncovered says why.
	PreventsDuplicate bool   `json:"c1"`
	Uncovered         string `json:"uncovered,omitempty"`
}
