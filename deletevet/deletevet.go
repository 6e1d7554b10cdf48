// Package deletevet decides whether a live object may be deleted, imported or written over. It does no I/O.
package deletevet

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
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
	case object.named():
		return Verdict{Delete, "its marker names this stack and resource"}
	case len(object.Markers) == 0:
		return Verdict{Refuse, "its type takes markers, but it carries none"}
	case object.Markers.Stack() == "" || object.Markers.URN() == "":
		return Verdict{Refuse, "it carries only part of a marker"}
	default:
		return Verdict{Refuse, OtherOwner(object)}
	}
}

func (o Object) named() bool {
	return !o.InOtherStore() && (slices.ContainsFunc(o.Names, o.Markers.Name) ||
		o.ImportedAs != "" && o.Markers.OfStack(o.Stack) && o.Markers.URN() == o.ImportedAs)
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
	case object.Gone || object.named() || object.Markers.Stack() == "":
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

// Managed is a state and its provider's, which is nil if it is not at hand.
type Managed struct{ State, Provider *records.State }

// SameObject reports whether two states stand for one live object, as they do after a create that
// accepted an existing name. An ID is unique only within an account, a region or a cluster, so an ARN
// decides where both have one. Otherwise the providers do; for AWS, where many creates accept an existing name,
// it is the same object unless their regions differ.
func SameObject(a, b Managed) bool {
	// Providers whose resources have no identity, such as a random password, give them all this ID.
	const noIdentity = "none"
	if a.State.Type != b.State.Type || a.State.ID != b.State.ID || a.State.ID == noIdentity {
		return false
	}
	if same, known := compare(a.State.Outputs, b.State.Outputs, "arn"); known {
		return same
	}
	// Another UID does not rule it out, since a delete goes by name.
	if same, known := compare(metadata(a.State), metadata(b.State), "uid"); known && same {
		return true
	}
	// Azure's IDs, and most of Google's, say where the object is.
	if id := string(a.State.ID); strings.HasPrefix(id, "/subscriptions/") || strings.HasPrefix(id, "projects/") {
		return true
	}
	if same, known := compare(a.State.Outputs, b.State.Outputs, "region"); known && !same {
		return false
	}
	if a.State.Provider == b.State.Provider || a.Provider == nil || b.Provider == nil {
		return a.State.Provider == b.State.Provider
	}
	if hasPackage(a.State, "aws") || hasPackage(a.State, "aws-native") {
		same, known := compare(a.Provider.Inputs, b.Provider.Inputs, "region")
		return same || !known
	}
	return reflect.DeepEqual(configuration(a.Provider), configuration(b.Provider))
}

func hasPackage(state *records.State, pkg string) bool {
	return strings.HasPrefix(string(state.Type), pkg+":")
}

func metadata(state *records.State) map[string]any {
	metadata, _ := state.Outputs["metadata"].(map[string]any)
	return metadata
}

func compare(a, b map[string]any, name string) (same, known bool) {
	x, _ := a[name].(string)
	y, _ := b[name].(string)
	return x == y, x != "" && y != ""
}

// configuration is a provider's inputs without what only says which plugin it is.
func configuration(provider *records.State) map[string]any {
	inputs := map[string]any{}
	maps.Copy(inputs, provider.Inputs)
	delete(inputs, "version")
	delete(inputs, "__internal")
	return inputs
}
