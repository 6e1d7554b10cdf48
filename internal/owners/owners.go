// Package owners decides who owns an object in the cloud, and how a record is to say so.
//
// An object is owned in one of two ways. If its type takes tags, its markers name its owner, and a delete goes ahead
// only if they name this stack and resource. Otherwise it is "record-owned": having a record of it is all the proof there is.
//
// The package works on values alone. It must not know the store or any provider. The verdict on one set of markers
// is package deletevet's.
package owners

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// Rules are what a command goes by when it judges the objects of one stack.
type Rules struct {
	Stack records.Stack
	// StoreID is the ID of the store that has the stack. While it is empty, every store marker counts as another store's.
	StoreID string
	// TakeFromStore is the ID of another store, whose objects the user has told this command to take over.
	TakeFromStore string
	// NoMarkers is PLUNGE_MARKERS=false, and RecordOwned lists the types in PLUNGE_RECORD_OWNED.
	NoMarkers   bool
	RecordOwned []string
}

// IsForeign reports whether a URN is another stack's. An imported or edited state can have such URNs.
func (r Rules) IsForeign(urn resource.URN) bool { return recorded.StackOf(urn) != r.Stack }

// IsListed reports whether the user has asked for a type to be record-owned.
func (r Rules) IsListed(resourceType tokens.Type) bool {
	return slices.Contains(r.RecordOwned, string(resourceType))
}

// Expect returns the markers that count as a resource's own, given its record's ownership and its URNs. The caller
// fills in what it reads of the object, and passes the result to package deletevet.
func (r Rules) Expect(ownership records.Ownership, urns ...resource.URN) deletevet.Object {
	// Markers that name another stack's URN are that stack's, even if a state here has that URN.
	own := slices.DeleteFunc(slices.Clone(urns), r.IsForeign)
	return deletevet.Object{
		Stack: r.Stack.String(), Names: lists.AppendNew(own, ownership.Formerly...), ImportedAs: ownership.ImportedAs,
		Stores: append([]string{r.StoreID, r.TakeFromStore}, ownership.FormerStores...),
	}
}

// InOtherStore reports whether the markers of an object that no record holds name another store.
func (r Rules) InOtherStore(tags markers.Tags) bool {
	return deletevet.Object{Markers: tags, Stores: []string{r.StoreID, r.TakeFromStore}}.InOtherStore()
}

// IsOurs reports whether the markers of an object that no record holds name this stack, and no other store.
func (r Rules) IsOurs(tags markers.Tags) bool {
	return tags.OfStack(r.Stack.String()) && !r.InOtherStore(tags)
}

// Classify says who owns a state's object, as far as the state and the user's settings tell. If that is not certain,
// it depends on whether the type takes tags, which only the provider can say.
func (r Rules) Classify(state *records.State) (ownership records.Ownership, certain bool) {
	unchecked := func(why string) records.Ownership {
		return records.Ownership{By: records.ByRecord, Why: why, Unchecked: true}
	}
	switch {
	case !state.Custom:
		return *ByRecord("a component has no object of its own"), true
	case state.IsProvider():
		return *ByRecord("a provider has no object of its own"), true
	case !state.Manages():
		return unchecked("the stack reads the object, and does not manage it"), true
	case !markers.InFamily(state.Type):
		return unchecked(WhyNoFamily), true
	case r.IsListed(state.Type):
		return unchecked(whyListed), true
	case r.NoMarkers:
		return unchecked("PLUNGE_MARKERS is false"), false
	default:
		return unchecked("no update under plunge has checked the resource yet"), false
	}
}

// DescribeObject narrows a provider's description of a type to one object, since some objects of a type take no markers.
func DescribeObject(described markers.Type, state *records.State) markers.Type {
	return described.ForObject(string(state.ID), recorded.Text(state.Outputs, "arn"))
}
