// Package deletevet decides whether a stack may delete, import or write over a live object, by comparing the object's
// markers with the stack's record of it. It also decides what a delete would destroy: whether another resource's state
// stands for the same object ([Compare], [Pair]), and whether the provider would leave it in place ([LeavesObject]).
//
// Markers are the tags by which an object names the stack and the resource that own it. A record is what plunge stores
// for one resource, and a store is the backend that holds the records.
//
// The caller reads the objects. This package does no I/O, and must not know how stores or provider processes work.
package deletevet

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/markers"
)

// Object holds the facts about one resource and its live object, from which a verdict is reached.
type Object struct {
	// Stack is the "<project>/<stack>" of the stack that wants to delete or change the object.
	Stack string
	// URNs are the resource's URN, and the URNs that it had before it was renamed. The markers may name any of them.
	URNs []resource.URN
	// Stores are the store IDs that the markers may name: that of the stack's store, and those of stores that the stack
	// has moved from.
	Stores []string
	// ImportedAs is the URN marker that the object had when this resource imported it, if that marker was of this
	// stack. It is accepted too.
	ImportedAs string
	// RecordOwned is set if the stack's record is proof enough that it owns the object, because the object cannot be
	// expected to carry markers, as when its type has no tags. [Judge] then ignores all the other fields.
	RecordOwned bool
	// Unreadable is the error of reading the live object, or nil.
	Unreadable error
	// Gone is set if the provider's Read did not find the object.
	Gone bool
	// Markers are those that the object was found to carry.
	Markers markers.Tags
}

// Action says what to do with a delete. The zero value refuses it.
type Action int

// The actions.
const (
	Refuse Action = iota
	// Delete passes the delete on to the provider.
	Delete
	// Forget removes the resource's state from the stack without calling the provider, since the object is gone.
	Forget
)

// Verdict is an action and its reason.
type Verdict struct {
	Action Action
	Why    string
}

// Judge decides whether an object may be deleted. Unless the object is record-owned, its live markers must name this
// stack and this resource.
func Judge(object Object) Verdict {
	switch {
	case object.RecordOwned:
		return Verdict{Delete, "its record owns it"}
	case object.Unreadable != nil:
		return Verdict{Refuse, "its marker cannot be read: " + object.Unreadable.Error()}
	case object.Gone:
		return Verdict{Forget, "it is gone"}
	case object.markersNameIt():
		return Verdict{Delete, "its marker names this stack and resource"}
	case len(object.Markers) == 0:
		return Verdict{Refuse, "its type takes markers, but it carries none"}
	case object.Markers.Stack() == "" || object.Markers.URN() == "":
		return Verdict{Refuse, "it carries only part of a marker"}
	default:
		return Verdict{Refuse, OtherOwner(object)}
	}
}

// markersNameIt reports whether the live markers show that the object belongs to this resource. They must not name
// another store. They must name one of the resource's URNs, or else name this stack and be either the markers that the
// object was imported with, or ones that the cloud may have copied over its own from a related resource, as from an AKS
// cluster to its route table.
func (o Object) markersNameIt() bool {
	return !o.InOtherStore() && (slices.ContainsFunc(o.URNs, o.Markers.NamesResource) ||
		o.Markers.OfStack(o.Stack) && (o.ImportedAs != "" && o.Markers.URN() == o.ImportedAs || o.Markers.CameFromNeighbor()))
}

// InOtherStore reports whether the object was marked by a stack that is kept in another store. Markers that name no
// store count as this store's.
func (o Object) InOtherStore() bool {
	return o.Markers.Store() != "" && !slices.Contains(o.Stores, o.Markers.Store())
}

// OtherOwner says who else owns the object according to its markers, as a phrase for a message. It returns "" if nobody
// does, in which case this resource may write its own markers.
// It does not look at Unreadable or RecordOwned, so the caller must deal with a failed read itself.
func OtherOwner(object Object) string {
	// Markers that have a stack but no URN count as this stack's also if they name a stack that the resource was in before.
	ofStack := object.Markers.OfStack(object.Stack) || slices.ContainsFunc(object.URNs, func(urn resource.URN) bool {
		return object.Markers.URN() == "" && object.Markers.OfStack(string(urn.Project())+"/"+string(urn.Stack()))
	})
	switch {
	case object.Gone || object.markersNameIt() || object.Markers.Stack() == "":
		return ""
	case object.InOtherStore():
		return "its marker names a stack in another store"
	case ofStack && object.Markers.URN() == "":
		return ""
	case ofStack:
		return "its marker names another resource of this stack"
	default:
		return "its marker names another stack"
	}
}
