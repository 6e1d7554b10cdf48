// Package deletevet decides whether a live object may be deleted, imported or written over. It does no I/O.
package deletevet

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/markers"
)

// Object is what is known of the object that a state stands for.
type Object struct {
	// Stack is the "<project>/<stack>" that would delete it.
	Stack string
	// Names are the resource's URN, and the former ones that its record lists.
	Names []resource.URN
	// Stores are the IDs that its store marker may have: that of the stack's store, and those that it has been taken over from.
	Stores []string
	// ImportedAs is a URN marker of this stack's that its record accepts besides.
	ImportedAs string
	// RecordOwned is set where the object carries no markers by design. The fields below are then unused.
	RecordOwned bool
	// Unreadable is why the live object could not be read, if so.
	Unreadable error
	Gone       bool
	Markers    markers.Tags
}

// Action is what becomes of a delete. The zero value refuses it.
type Action int

// The actions.
const (
	Refuse Action = iota
	// Delete passes the delete on to the provider.
	Delete
	// Forget drops the state, and calls no provider.
	Forget
)

// Verdict is an action and its reason.
type Verdict struct {
	Action Action
	Why    string
}

// Judge gives the verdict on deleting an object. A record alone permits it only for a record-owned type.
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

func (o Object) markersNameIt() bool {
	return !o.InOtherStore() && (slices.ContainsFunc(o.Names, o.Markers.Name) ||
		o.Markers.OfStack(o.Stack) && (o.ImportedAs != "" && o.Markers.URN() == o.ImportedAs || o.Markers.CameFromNeighbor()))
}

// InOtherStore reports whether a stack in another store has marked the object. Markers that name no store are taken for this one's.
func (o Object) InOtherStore() bool {
	return o.Markers.Store() != "" && !slices.Contains(o.Stores, o.Markers.Store())
}

// OtherOwner says whose marker writing ours would take, or returns "" if nobody's.
func OtherOwner(object Object) string {
	ofStack := object.Markers.OfStack(object.Stack) || slices.ContainsFunc(object.Names, func(urn resource.URN) bool {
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
