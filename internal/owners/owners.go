// Package owners decides what proves that a stack owns an object in the cloud, and how the resource's record says so.
// A record is what plunge stores for one URN: its Pulumi states, its pending operations and its [records.Ownership].
// The store is the backend that holds the records.
//
// An object is owned in one of two ways. If its type takes tags, plunge gives it markers, which are tags that name its
// stack, its URN and its store, and a delete goes ahead only if those are right. Otherwise it is "record-owned": as under
// stock Pulumi, having a record of it is all the proof there is. In between are the objects that take tags but could not
// be marked, which may be deleted unless they have another owner's markers.
//
// [Rules.Next] works out the ownership whenever a record is written. Before a delete, [Rules.IsRecordOwned] says whether
// the object's markers have to be read, [Rules.Expect] says what they may name, and [IsExcused] lets the exceptions pass.
//
// The package works on values alone. It must not know the store or any provider. Package deletevet compares an object's
// markers with the expected ones.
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

// Rules are the facts and the user's settings by which a command judges the objects of one stack.
type Rules struct {
	Stack records.Stack
	// StoreID is the ID of the store that holds the stack. It is empty until the caller has loaded it, and until then
	// this store's own marker counts as another store's.
	StoreID string
	// TakeFromStore is the ID of another store, whose objects the user has told this command to take over.
	TakeFromStore string
	// NoMarkers is set by PLUNGE_MARKERS=false, and RecordOwned lists the types in PLUNGE_RECORD_OWNED.
	NoMarkers   bool
	RecordOwned []string
}

// IsForeign reports whether a URN is another stack's. An imported or edited state can have such URNs.
func (r Rules) IsForeign(urn resource.URN) bool { return recorded.StackOf(urn) != r.Stack }

// IsExemptedByUser reports whether PLUNGE_RECORD_OWNED lists a type, which makes its objects record-owned.
func (r Rules) IsExemptedByUser(resourceType tokens.Type) bool {
	return slices.Contains(r.RecordOwned, string(resourceType))
}

// Expect returns the stack, the URNs and the stores that a resource's markers may name, given its record's ownership and
// its URNs. The caller fills in what it reads of the object, and passes the result to package deletevet. The result has
// no URNs if all the URNs are another stack's and the ownership lists no former ones.
func (r Rules) Expect(ownership records.Ownership, urns ...resource.URN) deletevet.Object {
	// Markers that name another stack's URN are that stack's, even if a state here has that URN.
	own := slices.DeleteFunc(slices.Clone(urns), r.IsForeign)
	return deletevet.Object{
		Stack: r.Stack.String(), URNs: lists.AppendNew(own, ownership.Formerly...), ImportedAs: ownership.ImportedAs,
		Stores: append([]string{r.StoreID, r.TakeFromStore}, ownership.FormerStores...),
	}
}

// InOtherStore reports whether markers name a store other than this one and the one being taken over from. It is for an
// object with no record, since a record may list former stores that count too.
func (r Rules) InOtherStore(tags markers.Tags) bool {
	return deletevet.Object{Markers: tags, Stores: []string{r.StoreID, r.TakeFromStore}}.InOtherStore()
}

// IsOurs reports whether markers name this stack, and no other store. Like [Rules.InOtherStore], it is for an object with
// no record.
func (r Rules) IsOurs(tags markers.Tags) bool {
	return tags.OfStack(r.Stack.String()) && !r.InOtherStore(tags)
}

// Classify returns the ownership that follows from a state and the user's settings alone, without asking a provider.
// It is always by record. If it is certain, it overrules both the resource's last record and what an update has decided.
// If not, the object may have markers or take them, and the result is only for a resource of which nothing more is known.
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
	case r.IsExemptedByUser(state.Type):
		return unchecked(whyListed), true
	case r.NoMarkers:
		// This is not certain, so that a run with markers turned off does not make a marked object record-owned.
		return unchecked("PLUNGE_MARKERS is false"), false
	default:
		return unchecked("no update under plunge has checked the resource yet"), false
	}
}

// DescribeObject narrows a provider's description of a type to one object. Some objects take no markers although their
// type does, such as an ECS service from before AWS gave that type tags.
func DescribeObject(described markers.Type, state *records.State) markers.Type {
	return described.ForObject(string(state.ID), recorded.Text(state.Outputs, "arn"))
}
