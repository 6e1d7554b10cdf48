package steps

import (
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/records"
)

// Object is the table's row for one object in the cloud. It is apart from the resource's [Row] because a resource that is being
// replaced has two objects.
type Object struct {
	// LastRead is what the engine or the default refresh has read of the object. It is nil if neither has read it.
	LastRead *provider.Observation
	// Recreated is set if the default refresh has found the object gone, and is having the engine replace it. The delete of that
	// replacement must not reach the provider, since the new object may have the same ID.
	Recreated bool
	// GoesWithAnother is set if the resource in its deletedWith option is deleted too, so that the engine is not expected to call
	// the provider for this object.
	GoesWithAnother bool
	// Vetted is set once package vetting has found that the object's delete may go ahead. That is checked again just before the call.
	Vetted *DeleteCandidate
	// NotedRetained is set if this update has written a note in the store that the object may outlast its delete, as with
	// retainOnDelete. That note keeps a later create from binding the object.
	NotedRetained bool
	// Approved is set once the engine has begun the object's delete, and plunge has allowed that. No Delete call reaches a
	// provider without it.
	Approved *ApprovedDelete
}

// IsGone reports whether the object's last read did not find it.
func (o Object) IsGone() bool { return o.LastRead != nil && o.LastRead.Gone }

// FreesItsName reports whether the object counts as gone when plunge picks a stable name, or the order of a replacement. It does
// if the engine's own read found it gone, or if it is being created again.
//
// A read by the default refresh is not enough by itself. Those reads run in the background, and may not be made at all under a
// saved plan, so the same program would get different names from one run to the next.
func (o Object) FreesItsName() bool { return o.IsGone() && o.LastRead.ByEngine || o.Recreated }

// DeleteCandidate is an object that the update is going to delete, with the evidence of who owns it. Package vetting judges it
// once before the deletes begin, and again just before its provider is called.
type DeleteCandidate struct {
	State *records.State
	// URN is the resource's present one, which an alias may have changed from the state's. Ownership is from the resource's
	// record.
	URN       resource.URN
	Ownership records.Ownership
	// Provider is the one through which the object is read, or nil if there is none. IsStandIn is set if the engine has not yet
	// started the object's own provider, and this is a substitute with that one's stored configuration.
	Provider  *provider.Instance
	IsStandIn bool
	// Connect returns a client for Provider, and may start a process to do so.
	Connect provider.Connect
	// Object has the markers that are expected and those that were found, for package deletevet to compare. ReadAt is when they
	// were read.
	Object deletevet.Object
	ReadAt time.Time
	// NeedsMarkers is set if the object has to be read for its markers. It is unset if having a record is proof enough of
	// ownership, as for a type that takes no tags.
	NeedsMarkers bool
	// Sharer is set if the markers name another resource of the stack, which has the same object. It is that resource's state. The
	// candidate's state is then dropped, and the object is not deleted.
	Sharer *records.State
}

// ApprovedDelete is a delete that the engine has begun. It has a copy of what the last check before the provider's Delete needs
// from the journal, since that check runs on a goroutine which may not read the journal.
type ApprovedDelete struct {
	// Going is the state that is being deleted.
	Going Managed
	// Staying are the other states with the same ID that the update may keep. If one of them has the very same object, that is not
	// deleted.
	Staying []Managed
	// Vetted is [Object.Vetted] as it was when the delete began. It is nil with PLUNGE_MARKERS=false, or if the object was not vetted
	// because of its deletedWith option.
	Vetted *DeleteCandidate
	// Unvetted is set in place of Vetted if [Object.GoesWithAnother] is, so that the object can still be vetted if the engine
	// calls its provider after all.
	Unvetted *DeleteCandidate
}

// Managed is a resource's state together with its provider's state, which is nil if that was not found. Equal IDs may be different
// objects under different providers, so it takes both to compare two resources.
type Managed struct{ State, Provider *records.State }
