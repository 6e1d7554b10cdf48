// Package deletevet decides whether a live object may be deleted. It does no I/O.
package deletevet

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// Object is what is known of the object that a state stands for.
type Object struct {
	// Names are the resource's URN, and the former ones that its record lists.
	Names []resource.URN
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
	ofOurStack := func(urn resource.URN) bool {
		return object.Markers.Stack() == string(urn.Project())+"/"+string(urn.Stack())
	}
	switch {
	case object.RecordOwned:
		return Verdict{Delete, "its record owns it"}
	case object.Unreadable != nil:
		return Verdict{Refuse, "its marker cannot be read: " + object.Unreadable.Error()}
	case object.Gone:
		return Verdict{Forget, "it is gone"}
	case slices.ContainsFunc(object.Names, object.Markers.Name):
		return Verdict{Delete, "its marker names this stack and resource"}
	case len(object.Markers) == 0:
		return Verdict{Refuse, "its type takes markers, but it carries none"}
	case object.Markers.Stack() == "" || object.Markers.URN() == "":
		return Verdict{Refuse, "it carries only part of a marker"}
	case slices.ContainsFunc(object.Names, ofOurStack):
		return Verdict{Refuse, "its marker names another resource of this stack"}
	default:
		return Verdict{Refuse, "its marker names another stack"}
	}
}

// SameObject reports whether two states stand for one live object, as they do after a create that
// accepted an existing name. An ID is unique only within an account and a region, so an ARN decides
// where both have one; otherwise the two must share a provider.
func SameObject(a, b *records.State) bool {
	// Providers whose resources have no identity, such as a random password, give them all this ID.
	const noIdentity = "none"
	if a.Type != b.Type || a.ID != b.ID || a.ID == noIdentity {
		return false
	}
	output := func(name string) (x, y string, both bool) {
		x, _ = a.Outputs[name].(string)
		y, _ = b.Outputs[name].(string)
		return x, y, x != "" && y != ""
	}
	if x, y, both := output("arn"); both {
		return x == y
	}
	if x, y, both := output("region"); both && x != y {
		return false
	}
	return a.Provider == b.Provider
}
